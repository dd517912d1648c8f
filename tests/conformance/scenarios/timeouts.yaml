a_silent_worker_loses_its_task:
  taskDefs: {a: {responseTimeoutSeconds: 1, retryCount: 1, retryDelaySeconds: 600, timeoutPolicy: ALERT_ONLY}}
  tasks: [a]
  steps: [{poll: a}, {elapse: {has: [a TIMED_OUT]}}, {complete: a, output: {late: true}}]
  expect: {status: RUNNING, tasks: [a TIMED_OUT: {output: {}}, a SCHEDULED retry=1]}

a_task_timeout_can_end_the_workflow_despite_retries:
  taskDefs: {a: {timeoutSeconds: 2, responseTimeoutSeconds: 2, retryCount: 3, timeoutPolicy: TIME_OUT_WF}}
  tasks: [{SIMPLE: a, optional: true}]
  steps: [{postpone: a}, {elapse: {status: TIMED_OUT, tasks: [a TIMED_OUT]}}]

a_task_timeout_can_retry:
  taskDefs: {a: {timeoutSeconds: 1, responseTimeoutSeconds: 1, retryCount: 1, timeoutPolicy: RETRY}}
  tasks: [a]
  steps: [{poll: a}, {elapse: {status: RUNNING, tasks: [a TIMED_OUT, a SCHEDULED retry=1]}}]

a_task_that_nobody_polls_times_out:
  taskDefs: {a: {pollTimeoutSeconds: 1}}
  tasks: [a]
  steps: [{elapse: {status: TIMED_OUT, tasks: [a TIMED_OUT]}}]

the_total_timeout_spans_attempts:
  taskDefs: {a: {totalTimeoutSeconds: 2, retryCount: 5, retryDelaySeconds: 600}}
  tasks: [a]
  steps: [{fail: a}, {elapse: {status: TIMED_OUT, tasks: [a FAILED, a TIMED_OUT retry=1]}}]

a_workflow_timeout_cancels_tasks_and_starts_the_failure_workflow:
  workflows: {cleanup: [{NOOP: n}]}
  definition: {timeoutSeconds: 1, timeoutPolicy: TIME_OUT_WF, failureWorkflow: ~cleanup}
  tasks: [a]
  steps: [{elapse: {status: TIMED_OUT}}]
  expect: {tasks: [a CANCELED], failureWorkflow: {input: {failureStatus: TIMED_OUT, ...}}}

a_workflow_timeout_only_alerts_by_default:
  definition: {timeoutSeconds: 1}
  tasks: [{WAIT: w, input: {duration: 2s}}, {NOOP: n}]
  steps: [{elapse: {status: COMPLETED, tasks: [w WAIT, n NOOP]}}]

a_timed_out_child_times_out_its_parent:
  workflows: {kid: {timeoutSeconds: 1, timeoutPolicy: TIME_OUT_WF, tasks: [a]}}
  tasks: [{SUB_WORKFLOW: sub, workflow: kid}]
  steps: [{elapse: {status: TIMED_OUT}, in: sub}]
  expect: {status: TIMED_OUT, tasks: [sub SUB_WORKFLOW TIMED_OUT]}

the_child_of_a_timed_out_task_is_terminated:
  differs: timed-out-child
  taskDefs: {sub: {timeoutSeconds: 2, responseTimeoutSeconds: 2}}
  workflows: {kid: [a]}
  tasks: [{SUB_WORKFLOW: sub, workflow: kid}]
  steps: [{elapse: {status: TIMED_OUT}}]
  expect: {tasks: [sub SUB_WORKFLOW TIMED_OUT: {child: {status: TERMINATED, tasks: [a CANCELED]}}]}

a_timeout_fires_while_a_human_task_is_open:
  differs: durable-timers
  definition: {timeoutSeconds: 1, timeoutPolicy: TIME_OUT_WF}
  tasks: [{HUMAN: h}]
  expect: {status: TIMED_OUT, tasks: [h HUMAN CANCELED]}

# The retry is due after 2 s and times out 2 s later. Counting the delay twice would take 6 s.
a_poll_timeout_counts_a_retry_delay_once:
  differs: poll-timeout-from-due
  taskDefs: {a: {pollTimeoutSeconds: 2, retryCount: 1, retryDelaySeconds: 2}}
  tasks: [a]
  steps: [{fail: a}, {elapse: {status: TIMED_OUT, tasks: [a FAILED, a TIMED_OUT retry=1]}, within: 5.5}]

a_poll_timeout_starts_over_after_a_callback:
  differs: poll-timeout-from-due
  taskDefs: {a: {pollTimeoutSeconds: 2}}
  tasks: [{FORK_JOIN: f, forkTasks: [[a], [{WAIT: w, input: {duration: 3s}}]]}, {JOIN: j, joinOn: [a, w]}]
  steps:
    - {poll: a}
    - {elapse: {has: [w WAIT]}}
    - {postpone: a, result: {callbackAfterSeconds: 0}}
    - {elapse: {status: RUNNING, has: [a SCHEDULED]}}
    - {complete: a}
  expect: {status: COMPLETED}
