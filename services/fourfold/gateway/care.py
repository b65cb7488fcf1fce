"""The care routes."""

from fastapi import APIRouter

router = APIRouter()
