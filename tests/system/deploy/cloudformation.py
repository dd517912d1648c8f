"""Reads a CloudFormation template.

moto's CloudFormation needs far more packages than its SQS, so the template's few functions are evaluated here.
"""

import json

import yaml

from tests.support.processes import ROOT

TEMPLATE = ROOT / "deploy" / "sqs.cloudformation.yaml"
ARN = "arn:aws:sqs:us-east-1:123456789012:"
_NO_VALUE = object()


def _as_list(value):
    return value if isinstance(value, list) else [value]


class Stack:
    def __init__(self, path=TEMPLATE, **parameters):
        self._template = yaml.safe_load(path.read_text())
        self._values = {"AWS::NoValue": _NO_VALUE}
        for name, declared in self._template["Parameters"].items():
            value = parameters.get(name, declared["Default"])
            self._values[name] = value.split(",") if declared["Type"] == "CommaDelimitedList" else value

    def properties(self, resource):
        return self._evaluate(self._template["Resources"][resource]["Properties"])

    def names(self, resource_type):
        return [name for name, each in self._template["Resources"].items() if each["Type"] == resource_type]

    def is_retained(self, resource):
        return self._template["Resources"][resource]["DeletionPolicy"].startswith("Retain")

    def queues(self):
        """Those without a redrive policy come first, as the others refer to them."""
        return sorted(map(self.properties, self.names("AWS::SQS::Queue")), key=lambda queue: "RedrivePolicy" in queue)

    def create_queues(self, sqs):
        for queue in self.queues():
            attributes = {key: json.dumps(value) for key, value in queue.items() if key != "QueueName"}
            sqs.create_queue(QueueName=queue["QueueName"], Attributes=attributes)

    def grants(self, policy):
        """Each action and resource's name that the policy allows. A wildcard stays as it is, and so matches no call."""
        statements = self.properties(policy)["PolicyDocument"]["Statement"]
        assert all(each["Effect"] == "Allow" for each in statements)
        return {
            (action, arn.removeprefix(ARN))
            for each in statements
            for action in _as_list(each["Action"])
            for arn in _as_list(each["Resource"])
        }

    def _evaluate(self, node):
        match node:
            case {"Ref": name}:
                return self._values[name]
            case {"Fn::Sub": text}:
                return text.replace("${", "{").format_map(self._values)
            case {"Fn::GetAtt": [resource, "Arn"]}:
                return ARN + self.properties(resource).get("QueueName", "bucket")
            case {"Fn::If": [condition, then, otherwise]}:
                return self._evaluate(then if self._evaluate(self._template["Conditions"][condition]) else otherwise)
            case {"Fn::Not": [condition]}:
                return not self._evaluate(condition)
            case {"Fn::Equals": [left, right]}:
                return self._evaluate(left) == self._evaluate(right)
            case {"Fn::Join": [separator, items]}:
                return separator.join(self._evaluate(items))
            case dict():
                return {key: self._evaluate(value) for key, value in node.items()}
            case list():
                return [value for value in map(self._evaluate, node) if value is not _NO_VALUE]
        return node
