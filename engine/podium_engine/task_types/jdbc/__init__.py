"""JDBC runs one SQL statement on a connection that the server's variables name.

`statements` has the task's function, which drives a `Session` of `postgres` or `sqlite`.
"""

from podium_engine.plugin import Requires, TaskSpec, added_type, note
from podium_engine.task_types.jdbc.connections import SECRET_VARIABLES, URL_VARIABLES, peer_of
from podium_engine.task_types.jdbc.inputs import lint

JDBC = added_type(
    TaskSpec(
        "JDBC",
        "Runs an SQL statement on a database that the server's variables name.",
        inputs={
            "connectionId": note("The connection's name."),
            "integrationName": note("The same as connectionId."),
            "type": note("Whether the statement reads or writes.", examples=["SELECT", "UPDATE"]),
            "statement": note("One statement, with a ? for each parameter. It may hold no expression."),
            "parameters": note("The values to bind, in order."),
            "expectedUpdateCount": note("An UPDATE of any other number of rows is rolled back. 0 allows any number."),
            "schemaName": note("The Postgres schema to search first."),
        },
        required_inputs=("type", "statement"),
        outputs=("result", "update_count"),
        has_fixed_input=True,
        has_fixed_output=True,
        skeleton={"inputParameters": {"connectionId": "", "type": "SELECT", "statement": "", "parameters": []}},
    ),
    f"{__name__}.statements:run_statement",
    requires=Requires(variables=(URL_VARIABLES,)),
    secret_variables=SECRET_VARIABLES,
    peer=peer_of,
    lint=lint,
    at_once=16,
)
