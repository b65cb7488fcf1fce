"""Where an OpenAI-compatible server is called."""

import httpx2


def endpoint(base_url: str, path: str) -> httpx2.URL:
    """`base_url` is what an OpenAI SDK would be given. A bare host gets `/v1`, and `path` may be there already."""
    given = httpx2.URL(base_url)
    base = given.path.rstrip("/").removesuffix("/chat/completions").removesuffix(path)
    return given.copy_with(path=(base or "/v1") + path)
