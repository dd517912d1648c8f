from prometheus_client.parser import text_string_to_metric_families


def at_root(server, path, **options):
    return server.http.get(server.url + path, **options)


class Scrape:
    def __init__(self, server, **options):
        response = at_root(server, "/metrics", **options)
        assert response.status_code == 200, response.text
        self.families = list(text_string_to_metric_families(response.text))

    def samples(self, name, **labels):
        every = (sample for family in self.families for sample in family.samples)
        return [each for each in every if each.name == f"podium_{name}" and labels.items() <= each.labels.items()]

    def __call__(self, name, **labels):
        """The sum of the matching series, or None if there are none."""
        values = [sample.value for sample in self.samples(name, **labels)]
        return sum(values) if values else None
