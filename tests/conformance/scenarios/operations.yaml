.running: &running {tasks: [a, z]}
.completed: &completed {tasks: [{NOOP: n}]}
.ended: &ended {expect: {status: COMPLETED}}

restart_keeps_input_and_variables:
  definition: {variables: {seen: false}}
  tasks: [{SIMPLE: a, input: {seen: "${workflow.variables.seen}"}}, {SET_VARIABLE: v, input: {seen: true}}]
  start: {input: {order: 7}}
  steps: [{complete: a}, *ended, restart]
  expect: {status: RUNNING, input: {order: 7}, output: {}, tasks: [a SCHEDULED: {input: {seen: true}}]}

restart_on_the_latest_definition_gains_its_variables:
  differs: restart-variables
  <<: *completed
  steps:
    - *ended
    - {register: {version: 2, variables: {zone: z2}, tasks: [{SIMPLE: a, input: {zone: "${workflow.variables.zone}"}}]}}
    - {restart: {useLatestDefinitions: true}}
  expect: {tasks: [a SCHEDULED: {input: {zone: z2}}]}

retry_revives_a_terminated_workflow:
  <<: *running
  steps: [terminate, retry, {complete: [a, z]}]
  expect: {status: COMPLETED, tasks: [a CANCELED, a retry=1, z]}

terminate_overrides_a_failure_and_can_be_repeated:
  <<: *running
  steps: [{fail: a}, {expect: {status: FAILED}}, {terminate: {reason: first}}, {terminate: {reason: second}}]
  expect: {status: TERMINATED, reason: first, tasks: [a FAILED]}

a_skipped_task_has_the_given_output:
  differs: skip-body
  tasks: [a, b, {SIMPLE: z, input: {n: "${b.output.n}"}}]
  steps: [{skip: b, output: {n: 5}}, {complete: a}]
  expect: {tasks: [b SKIPPED: {output: {n: 5}}, a, z SCHEDULED: {input: {n: 5}}]}

a_definition_may_come_with_the_start:
  steps: [{start: {workflowDef: [{SET_VARIABLE: v, input: {n: 1}}]}}, {request: GET /metadata/workflow/~main, answer: 404}]
  expect: {status: COMPLETED, workflowName: ~main, variables: {n: 1}}

a_running_workflow_refuses_recovery:
  <<: *running
  steps: [{retry: {}, answer: 404}, {restart: {}, answer: 409}, {rerun: {}, answer: 409}, {resume: {}, answer: [409, 400, 500]}]
  expect: {status: RUNNING, tasks: [a SCHEDULED]}

a_completed_workflow_refuses_changes:
  <<: *completed
  steps:
    - *ended
    - {pause: {}, answer: 409}
    - {terminate: {}, answer: 409}
    - {retry: {}, answer: 409}
    - {resetCallbacks: {}, answer: 409}
    - {message: {n: 1}, answer: 409}
    - {rerun: {reRunFromTaskId: 00000000-0000-4000-8000-000000000000}, answer: 400}
  expect: {status: COMPLETED, tasks: [n NOOP]}

a_workflow_that_is_not_restartable_restarts_only_until_it_completes:
  definition: {restartable: false}
  tasks: [a]
  steps: [{fail: a}, {expect: {status: FAILED}}, restart, {complete: a}, *ended, {restart: {}, answer: 404}]

skip_refuses_started_and_unknown_tasks_and_paused_workflows:
  <<: *running
  steps:
    - {skip: a, answer: [409, 400, 500]}
    - {skip: nobody, answer: [409, 400, 500]}
    - pause
    - pause
    - {skip: z, answer: [409, 400, 500]}
  expect: {status: PAUSED, tasks: [a SCHEDULED]}

unknown_ids_are_not_found:
  <<: *running
  steps:
    - {request: GET /workflow/00000000-0000-4000-8000-000000000000, answer: 404}
    - {request: PUT /workflow/00000000-0000-4000-8000-000000000000/pause, answer: 404}
    - {request: POST /workflow/00000000-0000-4000-8000-000000000000/restart, answer: 404}
    - {request: GET /tasks/00000000-0000-4000-8000-000000000000, answer: 404}
    - {complete: a, result: {taskId: 00000000-0000-4000-8000-000000000000}, answer: 404}
    - {request: "POST /tasks/{main}/z/COMPLETED/sync", body: {}, answer: 404}

bad_starts_are_refused:
  <<: *completed
  workflows: {orphaned: [{SUB_WORKFLOW: sub, workflow: nobody}]}
  steps:
    - {start: {name: ~nobody}, answer: 404}
    - {start: {version: 2}, answer: 404}
    - {start: {priority: 100}, answer: 400}
    - {start: {name: ~orphaned}, answer: [404, 400, 500]}
