"""Operations on many runs, and removal."""

from fastapi import APIRouter

router = APIRouter()
