"""A run without its payloads, for drawing."""

from fastapi import APIRouter

router = APIRouter(prefix="/podium", tags=["console"])
