"""The documents routes."""

from fastapi import APIRouter

router = APIRouter()
