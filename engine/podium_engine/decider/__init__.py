"""The rules of execution, as pure functions: a run and some commands go in, changes come out.

A run has an agenda of small actions (see `model.progress`). A command changes a record and adds to the agenda;
`flow.advance` then works through it in order, which is what gives records Conductor's order. Time, ids and
randomness are passed in, stored data is asked for by raising `Missing`, and anything slow becomes a job.
"""
