a_poll_marks_the_task_and_hands_it_out_once:
  tasks: [a]
  start: {correlationId: order-7}
  steps: [{poll: a, polled: {workflowInstanceId: <=main>, workflowType: ~main, correlationId: order-7}}, {idle: a}]
  expect: {status: RUNNING, tasks: [a IN_PROGRESS: {pollCount: 1, workerId: conformance, seq: 1, startTime: <not 0>}]}

progress_puts_the_task_back_and_a_result_replaces_its_output:
  tasks: [a]
  steps:
    - {complete: a, output: {row: 40}, result: {status: IN_PROGRESS}, polled: {taskId: <=a>}}
    - {expect: {tasks: [a SCHEDULED]}}
    - {complete: a, output: {done: true}, polled: {taskId: <=a>, output: {row: 40}}}
  expect: {status: COMPLETED, tasks: [a: {pollCount: 2, output: {done: true}}]}

a_callback_comes_due_by_itself:
  tasks: [a]
  steps: [{postpone: a, result: {callbackAfterSeconds: 1}}, {complete: a, polled: {callbackAfterSeconds: 0}}]
  expect: {status: COMPLETED, tasks: [a: {pollCount: 2}]}

a_lease_extension_changes_nothing_else:
  tasks: [a]
  steps: [{complete: a, output: {n: 1}, result: {extendLease: true}}, {idle: a}]
  expect: {status: RUNNING, tasks: [a IN_PROGRESS: {output: {}}]}

a_second_result_is_ignored:
  tasks: [a, z]
  steps: [{complete: a, output: {n: 1}}, {resend: a, output: {n: 2}, result: {status: FAILED}}]
  expect: {status: RUNNING, tasks: [a: {output: {n: 1}}, z SCHEDULED]}

a_start_delay_holds_the_task_back:
  tasks: [{SIMPLE: a, startDelay: 600}]
  steps: [{idle: a}, resetCallbacks, {complete: a}]
  expect: {status: COMPLETED, tasks: [a]}

a_poll_sees_only_its_own_domain:
  tasks: [a, b]
  start: {taskToDomain: {~a: blue, "*": grey}}
  steps: [{idle: a}, {idle: a, domain: grey}, {complete: a, domain: blue}, {complete: b, domain: grey}]
  expect: {status: COMPLETED, tasks: [a: {domain: blue}, b: {domain: grey}]}

without_pollers_the_last_domain_is_chosen:
  tasks: [a, b]
  start: {taskToDomain: {~a: "blue,green", ~b: "blue,NO_DOMAIN"}}
  steps: [{complete: a, domain: green}, {complete: b}]
  expect: {status: COMPLETED, tasks: [a: {domain: green}, b: {domain: null}]}

the_first_domain_with_a_poller_is_chosen:
  tasks: [{WAIT: w, input: {duration: 1s}}, a]
  start: false
  steps: [{idle: a, domain: green}, {start: {taskToDomain: {~a: "blue,green,red"}}}]
  expect: {tasks: [w WAIT, a SCHEDULED: {domain: green}]}

higher_priority_is_handed_out_first:
  tasks: [a]
  start: {priority: 1}
  steps:
    - {start: {priority: 90}, as: urgent}
    - {start: {priority: 40}, as: middling}
    - {poll: a, polled: {workflowInstanceId: <=urgent>, workflowPriority: 90}}
    - {poll: a, polled: {workflowInstanceId: <=middling>}}
    - {poll: a, polled: {workflowInstanceId: <=main>}}

a_concurrency_limit_holds_tasks_until_a_slot_is_free:
  taskDefs: {a: {concurrentExecLimit: 1}}
  tasks: [a]
  steps: [{poll: a}, {start: {}, as: second}, {idle: a}, {complete: a}, {complete: a}]
  expect: {status: COMPLETED}

a_rate_limit_holds_tasks_back:
  differs: rate-limits
  taskDefs: {a: {rateLimitPerFrequency: 1, rateLimitFrequencyInSeconds: 600}}
  tasks: [a]
  steps: [{complete: a}, {start: {}, as: second}, {idle: a}, {expect: {tasks: [a SCHEDULED]}, in: second}]
