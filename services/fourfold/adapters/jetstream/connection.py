"""The NATS connection, as a FastStream broker."""

import logging
import ssl

from faststream.nats import NatsBroker
from faststream.nats.security import NatsCredentials, NatsSecurity

from fourfold.settings import Settings

logger = logging.getLogger(__name__)


def broker_for(settings: Settings, url: str) -> NatsBroker:
    """It reconnects for ever, and leaves a frozen server within seconds."""
    return NatsBroker(
        [server.strip() for server in url.split(",")],
        security=_security(settings),
        name="fourfold",
        max_reconnect_attempts=-1,
        reconnect_time_wait=0.25,  # type: ignore[arg-type]
        ping_interval=2,
        max_outstanding_pings=3,
        pending_size=8 * 1024 * 1024,
        error_cb=_report,
        logger=None,
        apply_types=False,
        serializer=None,
    )


async def _report(error: Exception) -> None:
    logger.warning("NATS connection trouble: %s", error)


def _security(settings: Settings) -> NatsSecurity:
    context = None
    if settings.nats_ca or settings.nats_cert:
        context = ssl.create_default_context(cafile=settings.nats_ca)
        if settings.nats_cert:
            context.load_cert_chain(settings.nats_cert, settings.nats_key)
    if settings.nats_creds:
        return NatsCredentials.from_file(str(settings.nats_creds), ssl_context=context)
    return NatsSecurity(ssl_context=context)
