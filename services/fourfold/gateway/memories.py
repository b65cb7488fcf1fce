"""The memories routes."""

from fastapi import APIRouter

router = APIRouter()
