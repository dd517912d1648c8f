"""The moving parts: the commit loop, long polls, timers and jobs."""
