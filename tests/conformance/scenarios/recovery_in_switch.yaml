.route: &route {SWITCH: sw, evaluatorType: value-param, expression: k, input: {k: "${workflow.input.k}"}}
.switch: &switch
  tasks: [{<<: *route, decisionCases: {left: [a, b], right: [c]}}, z]
  start: {input: {k: left}}
.fail: &fail
  - {complete: a}
  - {fail: b}
  - {expect: {status: FAILED, tasks: [sw SWITCH, a: {taskId: <=a>}, b FAILED]}}

retry_stays_in_the_chosen_case:
  <<: *switch
  steps: [*fail, retry, {complete: [b, z]}]
  expect: {status: COMPLETED, tasks: [sw SWITCH, a, b FAILED, b retry=1, z]}

retry_resumes_the_child_of_a_case:
  <<: *switch
  workflows: {kid: [a, b]}
  tasks: [{<<: *route, decisionCases: {left: [{SUB_WORKFLOW: sub, workflow: kid}]}}, z]
  steps: [{complete: a}, {fail: b}, {expect: {status: FAILED}}, {retry: {resumeSubworkflowTasks: true}}, {complete: [b, z]}]
  expect: {status: COMPLETED, tasks: [sw SWITCH, sub SUB_WORKFLOW: {child: {tasks: [a, b FAILED, b retry=1]}}, z]}

restart_keeps_the_definition_it_began_with:
  <<: *switch
  steps: [*fail, {register: {version: 2, tasks: [c]}}, restart, {complete: [a, b, z]}]
  expect: {status: COMPLETED, workflowVersion: 1, tasks: [sw SWITCH, a: {taskId: <!a>}, b, z]}

restart_on_the_latest_definition_uses_its_cases:
  <<: *switch
  steps:
    - *fail
    - register: {version: 2, tasks: [{<<: *route, decisionCases: {left: [c]}}]}
    - {restart: {useLatestDefinitions: true}}
    - {complete: c}
  expect: {status: COMPLETED, workflowVersion: 2, tasks: [sw SWITCH, c]}

rerun_from_the_start_with_new_input_takes_another_case:
  <<: *switch
  steps: [*fail, {rerun: {workflowInput: {k: right}, correlationId: second}}, {complete: [c, z]}]
  expect: {status: COMPLETED, input: {k: right}, correlationId: second, tasks: [sw SWITCH, c, z]}

rerun_from_a_task_repeats_the_rest_of_its_case:
  <<: *switch
  steps: [*fail, {rerun: {from: a, taskInput: {fixed: true}}}, {complete: [a, b, z]}]
  expect: {status: COMPLETED, tasks: [sw SWITCH, a: {input: {fixed: true}}, b, z]}

rerun_from_the_switch_runs_its_case_again:
  <<: *switch
  steps: [*fail, {rerun: {from: sw}}, {complete: [a, b, z]}]
  expect: {status: COMPLETED, tasks: [sw SWITCH, a: {taskId: <!a>}, b, z]}

skip_steps_over_the_end_of_a_case:
  <<: *switch
  steps: [{skip: b}, {complete: [a, z]}, {idle: b}]
  expect: {status: COMPLETED, tasks: [b SKIPPED, sw SWITCH, a, z]}

skip_of_the_first_task_of_a_case_runs_the_second:
  differs: skip-anywhere
  <<: *switch
  tasks: [first, {<<: *route, decisionCases: {left: [a, b]}}, z]
  steps: [{skip: a}, {complete: [first, b, z]}]
  expect: {status: COMPLETED, tasks: [a SKIPPED, first, sw SWITCH, b, z]}

reset_callbacks_frees_a_task_of_a_case:
  <<: *switch
  steps: [{postpone: a}, {idle: a}, resetCallbacks, {complete: [a, b, z]}]
  expect: {status: COMPLETED, tasks: [sw SWITCH, a: {pollCount: 2}, b, z]}

pause_holds_back_the_choice_until_resume:
  <<: *switch
  tasks: [first, {<<: *route, decisionCases: {left: [a]}}]
  steps: [pause, {complete: first}, {idle: a}, {expect: {status: PAUSED, tasks: [first]}}, resume, {complete: a}]
  expect: {status: COMPLETED, tasks: [first, sw SWITCH, a]}

terminate_cancels_only_the_open_task:
  <<: *switch
  steps: [{complete: a}, {expect: {has: [b SCHEDULED]}}, terminate, {idle: [b, z]}]
  expect: {status: TERMINATED, tasks: [sw SWITCH, a, b CANCELED]}
