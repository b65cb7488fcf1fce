"""Every `FOURFOLD_*` variable."""

from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.policy import Policy
from fourfold_schemas.subjects import is_tenant

_SHARED_STORAGE_MB = 10_000


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FOURFOLD_",
        env_ignore_empty=True,
        frozen=True,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    data: Path = Field(default_factory=lambda: user_data_path("fourfold"))
    """The folder for the embedded NATS server and index."""
    host: str = "127.0.0.1"
    port: int = Field(default=8400, ge=0, le=65535)
    probe_port: int | None = Field(default=None, ge=0, le=65535)
    """Where a worker process serves `/healthz`, `/readyz` and `/metrics`."""
    api_keys: Annotated[dict[str, str], NoDecode] = Field(default={}, repr=False)
    """`tenant:key,tenant:key`. Without keys the gateway serves loopback only."""

    nats_url: str | None = Field(default=None, repr=False)
    """One or more URLs, separated by commas. Without it, `serve` starts its own server."""
    nats_port: int | None = Field(default=None, ge=1, le=65535)
    """The embedded server's port. By default, a free one."""
    nats_creds: Path | None = None
    nats_ca: Path | None = None
    nats_cert: Path | None = None
    nats_key: Path | None = None
    replicas: int = Field(default=1, ge=1, le=5)
    """JetStream replicas of each new stream."""

    qdrant_url: str | None = None
    """Without it, each selector keeps a Qdrant Edge folder under `data`."""
    qdrant_api_key: SecretStr | None = None
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    """A Hugging Face repository or a folder, or the name of a model at `embedding_url`."""
    embedding_url: str | None = Field(default=None, pattern="^https?://", repr=False)
    """An OpenAI-compatible embeddings endpoint, in place of the local model."""
    embedding_api_key: SecretStr | None = None
    embedding_query_prefix: str | None = None
    embedding_text_prefix: str | None = None
    """What the model wants before a query and before a text, where its files and its name do not say."""
    reranker: str | None = None
    """A cross-encoder for passages, such as `cross-encoder/ms-marco-MiniLM-L6-v2`."""

    model: str | None = None
    """The model that writes notes, extracts memories and runs subtasks. Without it, no model is called."""
    model_api: Literal["anthropic", "openai"] = "anthropic"
    """How it is called: with Anthropic's Messages API, or with Chat Completions on any compatible server."""
    model_api_key: SecretStr | None = None
    """By default `ANTHROPIC_API_KEY`, or `OPENAI_API_KEY` if the server is OpenAI's own."""
    model_url: str | None = None
    model_concurrency: int = Field(default=16, ge=1)
    """Calls in flight per process."""
    model_timeout: float = Field(default=120, gt=0)
    """Seconds for one call, with its wait and its retries. A model on a CPU may need more."""
    model_window: int = Field(default=100_000, ge=500)
    """The tokens that one call may hold. Larger material is split."""
    subtask_steps: int = Field(default=8, ge=1)
    subtask_tokens: int = Field(default=400_000, ge=1)
    """What one sub-agent may spend over all its steps."""
    upstream_url: str = "https://api.anthropic.com"
    """Where `/v1/messages` sends its windows."""
    openai_upstream_url: str = Field(default="https://api.openai.com/v1", pattern="^https?://", repr=False)
    """Where `/v1/chat/completions` and `/v1/responses` send theirs: the base URL that the client had before."""
    proxy_policy: Policy | None = None
    """The policy for the drop-in endpoints, as JSON."""
    proxy_user: str | None = Field(default=None, max_length=256)
    """The user of drop-in requests that name none."""

    turn_timeout: float = Field(default=60, gt=0)
    """Seconds until a turn that no worker has finished ends in a typed failure."""
    ack_wait: float = Field(default=5, ge=0.2)
    """Seconds until the work of a dead replica goes to another."""
    concurrency: int = Field(default=128, ge=1)
    """Deliveries in hand per role and process."""
    max_queued: int = Field(default=50_000, ge=1)
    """Turns waiting in the inbox before new ones are refused."""
    tenant_queued: int = Field(default=1000, ge=1)
    """Requests of one tenant that a gateway holds before it refuses more."""
    in_hand_mb: int = Field(default=66, ge=1)
    """Megabytes of large bodies that a gateway holds before it refuses more. One tenant may have two thirds."""
    tenant_storage_mb: int | None = Field(default=None, ge=1)
    """Megabytes that one tenant may keep in the log. See `storage_quota` for the default."""
    cache_mb: int = Field(default=192, ge=1)
    """Megabytes of session states that a process keeps."""
    retention_days: float | None = Field(default=None, gt=0)
    """Erase sessions that have been idle this long. By default nothing expires."""

    @field_validator("data")
    @classmethod
    def _expand_home(cls, folder: Path) -> Path:
        return folder.expanduser()

    @field_validator("api_keys", mode="before")
    @classmethod
    def _tenants_by_key(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        tenants: dict[str, str] = {}
        for pair in filter(str.strip, value.replace("\n", ",").split(",")):
            tenant, _, key = map(str.strip, pair.partition(":"))
            if not key or not is_tenant(tenant):
                raise ValueError("write tenant:key,tenant:key, with tenants of up to 64 letters, digits, _ and -")
            if tenants.setdefault(key, tenant) != tenant:
                raise ValueError("two tenants have the same key")
        if not tenants:
            raise ValueError("no key is given")
        return tenants

    @property
    def storage_quota(self) -> int | None:
        """In bytes. A tenant that has the store to itself needs none."""
        megabytes = self.tenant_storage_mb or (_SHARED_STORAGE_MB if len(set(self.api_keys.values())) > 1 else None)
        return megabytes and megabytes * 2**20

    def external_nats(self) -> str:
        """The URL for a command that starts no server of its own."""
        if not self.nats_url:
            raise FourfoldError.of("invalid_request", "Name the NATS server with --nats or FOURFOLD_NATS_URL.")
        return self.nats_url


def load_settings(**flags: Any) -> Settings:
    """The environment's settings, under the flags that were given. A bad value is named, and never repeated."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as failure:
        field, _, reason = FourfoldError.invalid(failure).error.message.partition(": ")
        name, dot, inner = field.partition(".")
        raise FourfoldError.of("invalid_request", reason, f"FOURFOLD_{name.upper()}{dot}{inner}") from None
    except SettingsError as failure:
        raise FourfoldError.of("invalid_request", f"A setting is not valid JSON: {failure}") from None
