"""The routes of the drop-in Messages endpoint."""

from fastapi import APIRouter

router = APIRouter()
