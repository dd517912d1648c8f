"""The benchmark: Podium beside its peers, and under the loads that have hurt other engines."""
