.optional: &optional {SIMPLE: a, optional: true}
.permissive: &permissive {SIMPLE: a, permissive: true}
.fail_three_times: &fail_three_times [{fail: a}, {idle: a}, resetCallbacks, {fail: a}, resetCallbacks, {fail: a}]

retries_run_out:
  taskDefs: {a: {retryCount: 1}}
  tasks: [a, z]
  steps: [{fail: a, output: {half: done}}, {fail: a, polled: {output: {}}}]
  expect:
    status: FAILED
    reason: "<like Task * failed with status: FAILED and reason: 'boom'>"
    failedReferenceTaskNames: [a]
    tasks: [a FAILED: {taskId: <=first>, retried: true}, a FAILED retry=1: {retriedTaskId: <=first>, retried: false}]

a_terminal_error_is_not_retried:
  taskDefs: {a: {retryCount: 3}}
  tasks: [a]
  steps: [{fail: a, result: {status: FAILED_WITH_TERMINAL_ERROR}}]
  expect: {status: FAILED, tasks: [a FAILED_WITH_TERMINAL_ERROR]}

the_retry_count_of_the_workflow_task_wins:
  taskDefs: {a: {retryCount: 5}}
  tasks: [{SIMPLE: a, retryCount: 1}]
  steps: [{fail: [a, a]}]
  expect: {status: FAILED, tasks: [a FAILED, a FAILED retry=1]}

an_inline_task_definition_wins:
  tasks: [{SIMPLE: a, taskDefinition: {name: ~a, retryCount: 1, retryDelaySeconds: 0}}]
  steps: [{fail: a}, {complete: a}]
  expect: {status: COMPLETED, failedReferenceTaskNames: [a], tasks: [a FAILED, a retry=1]}

an_unregistered_task_retries_after_a_minute:
  taskDefs: {a: null}
  tasks: [a]
  steps: [{fail: a}, {idle: a}]
  expect: {status: RUNNING, tasks: [a FAILED, a SCHEDULED retry=1: {callbackAfterSeconds: 60}]}

a_retry_comes_due_by_itself:
  taskDefs: {a: {retryCount: 1, retryDelaySeconds: 1}}
  tasks: [a]
  steps: [{fail: a}, {complete: a}]
  expect: {status: COMPLETED, tasks: [a FAILED, a retry=1: {startDelayInSeconds: 1}]}

a_fixed_delay_stays_the_same:
  taskDefs: {a: {retryCount: 3, retryDelaySeconds: 100}}
  tasks: [a]
  steps: *fail_three_times
  expect: {has: [a FAILED retry=1: {startDelayInSeconds: 100}, a SCHEDULED retry=3: {startDelayInSeconds: 100}]}

a_linear_delay_grows_by_its_factor:
  taskDefs: {a: {retryCount: 3, retryDelaySeconds: 100, retryLogic: LINEAR_BACKOFF, backoffScaleFactor: 2}}
  tasks: [a]
  steps: *fail_three_times
  expect: {has: [a FAILED retry=1: {startDelayInSeconds: 200}, a SCHEDULED retry=3: {startDelayInSeconds: 600}]}

an_exponential_delay_doubles_up_to_its_cap:
  taskDefs: {a: {retryCount: 3, retryDelaySeconds: 100, retryLogic: EXPONENTIAL_BACKOFF, maxRetryDelaySeconds: 350}}
  tasks: [a]
  steps: *fail_three_times
  expect:
    tasks:
      - a FAILED
      - a FAILED retry=1: {startDelayInSeconds: 100}
      - a FAILED retry=2: {startDelayInSeconds: 200}
      - a SCHEDULED retry=3: {startDelayInSeconds: 350}

a_retry_resolves_its_input_again:
  taskDefs: {a: {retryCount: 1}}
  tasks: [{SIMPLE: a, input: {resumeAt: "${a.output.row}"}}]
  steps: [{fail: a, output: {row: 40}}]
  expect: {tasks: [a FAILED: {input: {resumeAt: null}}, a SCHEDULED retry=1: {input: {resumeAt: 40}}]}

a_manual_retry_does_not_refill_the_budget:
  taskDefs: {a: {retryCount: 1}}
  tasks: [a]
  steps: [{fail: [a, a]}, {expect: {status: FAILED}}, retry, {fail: a}]
  expect: {status: FAILED, tasks: [a FAILED, a FAILED retry=1, a FAILED retry=2]}

an_optional_task_uses_its_retries_and_then_gives_way:
  taskDefs: {a: {retryCount: 1}}
  tasks: [*optional, z]
  steps: [{fail: [a, a]}, {complete: z}]
  expect: {status: COMPLETED, tasks: [a FAILED, a COMPLETED_WITH_ERRORS retry=1, z]}

optional_wins_over_permissive:
  tasks: [{<<: *optional, permissive: true}, z]
  steps: [{fail: a}, {complete: z}]
  expect: {status: COMPLETED, has: [z]}

an_optional_failure_marks_the_join:
  tasks: [{FORK_JOIN: f, forkTasks: [[*optional], [b]]}, {JOIN: j, joinOn: [a, b]}, z]
  steps: [{fail: a}, {complete: [b, z]}]
  expect: {status: COMPLETED, tasks: [f FORK, a COMPLETED_WITH_ERRORS, b, j JOIN COMPLETED_WITH_ERRORS, z]}

an_optional_failure_lets_a_loop_go_on:
  tasks: [{DO_WHILE: loop, loopCondition: $.loop.iteration < 2, loopOver: [*optional]}]
  steps: [{fail: a}, {complete: a}]
  expect: {status: COMPLETED, tasks: [loop DO_WHILE pass=2, a__1 COMPLETED_WITH_ERRORS, a__2]}

a_permissive_failure_fails_the_workflow_at_its_end:
  tasks: [*permissive, z]
  steps: [{fail: a}, {complete: z}]
  expect: {status: FAILED, tasks: [a FAILED, z]}

a_permissive_failure_lets_the_other_branches_finish:
  tasks: [{FORK_JOIN: f, forkTasks: [[*permissive], [b]]}, {JOIN: j, joinOn: [a, b]}, z]
  steps: [{fail: a}, {expect: {status: RUNNING, has: [a FAILED, j JOIN IN_PROGRESS]}}, {complete: b}]
  expect: {status: FAILED, tasks: [f FORK, a FAILED, b, j JOIN FAILED: {reason: <like *boom*>}]}

retry_reopens_a_join_that_a_permissive_task_failed:
  tasks: [{FORK_JOIN: f, forkTasks: [[*permissive], [b]]}, {JOIN: j, joinOn: [a, b]}, z]
  steps: [{fail: a}, {complete: b}, {expect: {status: FAILED}}, retry, {complete: [a, z]}]
  expect: {status: COMPLETED, tasks: [f FORK, a FAILED, b, j JOIN, a retry=1, z]}

a_permissive_failure_fails_its_loop:
  tasks: [{DO_WHILE: loop, loopCondition: $.loop.iteration < 2, loopOver: [*permissive]}, z]
  steps: [{fail: a}]
  expect: {status: FAILED, tasks: [loop DO_WHILE FAILED pass=1, a__1 FAILED]}

a_permissive_failure_outweighs_a_terminate_task:
  tasks: [*permissive, {TERMINATE: stop, input: {terminationStatus: COMPLETED}}]
  steps: [{fail: a}]
  expect: {status: FAILED, tasks: [a FAILED, stop TERMINATE]}
