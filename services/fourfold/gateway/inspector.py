"""The inspector routes."""

from fastapi import APIRouter

router = APIRouter()
