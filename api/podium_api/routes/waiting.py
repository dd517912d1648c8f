"""Calls that wait for a run."""

from fastapi import APIRouter

router = APIRouter()
