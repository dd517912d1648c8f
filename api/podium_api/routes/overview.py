"""Counts over many runs."""

from fastapi import APIRouter

router = APIRouter(prefix="/podium", tags=["console"])
