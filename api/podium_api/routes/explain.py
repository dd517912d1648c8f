"""Why a run is not moving."""

from fastapi import APIRouter

router = APIRouter(prefix="/podium", tags=["console"])
