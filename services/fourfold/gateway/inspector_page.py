"""The inspector's static files. They hold no data: the page reads the API, under the API's access rules."""

from functools import cache
from importlib.resources import files

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from fourfold_schemas.errors import FourfoldError

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    # Trusted types make the browser refuse any string as markup, whatever the scripts do with users' text.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@cache
def _files() -> dict[str, bytes]:
    folder = files("fourfold.gateway").joinpath("ui")
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name.rpartition(".")[2] in _TYPES}


@router.get("/")
async def root() -> Response:
    return RedirectResponse("ui")


@router.get("/ui")
async def page() -> Response:
    return await asset("index.html")


@router.get("/ui/")
@router.get("/ui/index.html")
async def folder() -> Response:
    """The page's links are relative to `/ui`, so that it also works behind a path prefix."""
    return RedirectResponse("../ui")


@router.get("/ui/{name}")
async def asset(name: str) -> Response:
    if name not in _files():
        raise FourfoldError.of("not_found", "The inspector has no such file.")
    return Response(_files()[name], headers=_HEADERS, media_type=_TYPES[name.rpartition(".")[2]])
