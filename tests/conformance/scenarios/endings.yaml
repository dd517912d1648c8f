.stop: &stop {TERMINATE: stop, input: {terminationStatus: COMPLETED, workflowOutput: {early: true}}}
.give_up: &give_up {TERMINATE: stop, input: {terminationStatus: FAILED, terminationReason: no stock}}
.guarded: &guarded
  workflows: {cleanup: [{NOOP: n}]}
  definition: {failureWorkflow: ~cleanup}
  tasks: [a]
  start: {input: {order: 7, handler: ~cleanup}, correlationId: order-7}
.cleaned_up: &cleaned_up {status: FAILED, failureWorkflow: {workflowName: ~cleanup, status: COMPLETED}}

output_parameters_are_resolved_even_on_failure:
  definition: {outputParameters: {first: "${a.output.n}", second: "${b.status}", third: "${c.output}"}}
  tasks: [a, b, c]
  steps: [{complete: a, output: {n: 1}}, {fail: b}]
  expect: {status: FAILED, output: {first: 1, second: FAILED, third: null}}

terminate_wins_over_output_parameters:
  definition: {outputParameters: {late: true}}
  tasks: [*stop, z]
  expect: {status: COMPLETED, output: {early: true}, tasks: [stop TERMINATE: {output: {early: true}}]}

terminate_can_fail_the_workflow:
  tasks: [*give_up, z]
  expect: {status: FAILED, reason: no stock, output: {}, tasks: [stop TERMINATE]}

terminate_wraps_a_scalar_output_and_supplies_a_reason:
  tasks: [{TERMINATE: stop, input: {terminationStatus: TERMINATED, workflowOutput: 5}}]
  expect: {status: TERMINATED, output: {output: 5}, reason: "<like Workflow is TERMINATED by TERMINATE task: *>"}

terminate_in_a_fork_cancels_the_other_branches:
  tasks: [{FORK_JOIN: f, forkTasks: [[a, *stop], [b]]}, {JOIN: j, joinOn: [stop, b]}, z]
  steps: [{complete: a}]
  expect: {status: COMPLETED, output: {early: true}, tasks: [f FORK, a, b CANCELED, j JOIN CANCELED, stop TERMINATE]}

terminate_in_a_loop_runs_no_further_pass:
  tasks: [{DO_WHILE: loop, loopCondition: "true", loopOver: [a, *give_up, b]}, z]
  steps: [{complete: a}]
  expect: {status: FAILED, reason: no stock, tasks: [loop DO_WHILE CANCELED pass=1, a__1, stop__1 TERMINATE]}

terminate_in_a_switch_ends_the_whole_workflow:
  tasks: [{SWITCH: sw, evaluatorType: value-param, expression: k, input: {k: out}, decisionCases: {out: [*stop]}}, z]
  expect: {status: COMPLETED, output: {early: true}, tasks: [sw SWITCH, stop TERMINATE]}

terminate_in_a_child_ends_only_the_child:
  workflows: {kid: [*stop, a]}
  tasks: [{SUB_WORKFLOW: sub, workflow: kid}, z]
  expect:
    status: RUNNING
    tasks: [sub SUB_WORKFLOW: {output: {early: true, ...}, child: {tasks: [stop TERMINATE]}}, z SCHEDULED]

the_failure_workflow_is_told_what_failed:
  <<: *guarded
  steps: [{fail: a, polled: {taskId: <=a>}}]
  expect:
    status: FAILED
    failureWorkflow:
      correlationId: order-7
      parentWorkflowId: null
      input:
        order: 7
        handler: ~cleanup
        workflowId: <=main>
        reason: <like *boom*>
        failureStatus: FAILED
        failureTaskId: <=a>
        failedWorkflow: {workflowId: <=main>, tasks: [{referenceTaskName: a, ...}], ...}

the_failure_workflow_follows_a_terminal_error:
  <<: *guarded
  steps: [{fail: a, result: {status: FAILED_WITH_TERMINAL_ERROR}}]
  expect: *cleaned_up

the_failure_workflow_follows_a_terminate_task:
  <<: *guarded
  tasks: [*give_up]
  expect: {status: FAILED, failureWorkflow: {input: {reason: no stock, failureStatus: FAILED, ...}}}

the_failure_workflow_does_not_follow_a_terminate_request:
  <<: *guarded
  steps: [terminate]
  expect: {status: TERMINATED, output: {}}

the_failure_workflow_may_have_a_version:
  <<: *guarded
  definition: {failureWorkflow: ~cleanup, failureWorkflowVersion: 1}
  steps: [{register: {name: ~cleanup, version: 2, tasks: [{NOOP: n}]}}, {fail: a}]
  expect: {status: FAILED, failureWorkflow: {workflowVersion: 1}}

the_failure_workflow_may_be_named_by_an_input:
  <<: *guarded
  definition: {failureWorkflow: $workflow.input.handler}
  steps: [{fail: a}]
  expect: *cleaned_up

the_failure_workflow_may_be_named_by_an_expression:
  differs: failure-workflow-expression
  <<: *guarded
  definition: {failureWorkflow: "${workflow.input.handler}"}
  steps: [{fail: a}]
  expect: *cleaned_up
