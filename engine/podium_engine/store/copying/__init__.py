"""Copying a namespace's tables to another database, and freezing them so that its runs go on in only one."""
