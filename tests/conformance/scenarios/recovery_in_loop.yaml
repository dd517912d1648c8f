.loop: &loop
  tasks: [{DO_WHILE: loop, loopCondition: $.loop.iteration < 2, loopOver: [a, b]}, z]
.fail: &fail
  - {complete: [a, b, a]}
  - {fail: b}
  - {expect: {status: FAILED, has: [loop DO_WHILE CANCELED pass=2, a__1: {taskId: <=a>}, b__2 FAILED: {taskId: <=b>}]}}
.finish: &finish [{complete: [a, b, a, b, z]}, {expect: {status: COMPLETED, has: [b__1: {taskId: <=b>}]}}]
.clean_run: &clean_run [loop DO_WHILE pass=2, a__1, b__1, a__2, b__2, z]

retry_continues_the_failed_pass:
  <<: *loop
  steps: [*fail, retry, {complete: [b, z]}]
  expect: {status: COMPLETED, tasks: [loop DO_WHILE pass=2, a__1, b__1, a__2, b__2 FAILED, b__2 retry=1, z]}

retry_in_the_first_pass_goes_on_to_the_second:
  <<: *loop
  steps: [{fail: a}, {expect: {status: FAILED}}, retry, {complete: [a, b, a, b, z]}]
  expect: {status: COMPLETED, tasks: [loop DO_WHILE pass=2, a__1 FAILED, a__1 retry=1, b__1, a__2, b__2, z]}

retry_resumes_the_child_of_a_pass:
  workflows: {kid: [a, b]}
  tasks: [{DO_WHILE: loop, loopCondition: $.loop.iteration < 2, loopOver: [{SUB_WORKFLOW: sub, workflow: kid}]}]
  steps:
    - {complete: a}
    - {fail: b}
    - {expect: {status: FAILED, has: [sub__1 SUB_WORKFLOW FAILED: {subWorkflowId: <=kid>}]}}
    - {retry: {resumeSubworkflowTasks: true}}
    - {complete: [b, a, b]}
  expect:
    status: COMPLETED
    tasks:
      - loop DO_WHILE pass=2
      - sub__1 SUB_WORKFLOW: {subWorkflowId: <=kid>, child: {tasks: [a, b FAILED, b retry=1]}}
      - sub__2 SUB_WORKFLOW: {child: {tasks: [a, b]}}

restart_counts_passes_from_one:
  <<: *loop
  steps: [*fail, restart, {complete: a, polled: {iteration: 1, taskId: <!a>}}, {complete: [b, a, b, z]}]
  expect: {status: COMPLETED, tasks: *clean_run}

restart_on_the_latest_definition_uses_its_condition:
  <<: *loop
  steps:
    - *fail
    - register: {version: 2, tasks: [{DO_WHILE: loop, loopCondition: $.loop.iteration < 3, loopOver: [a]}]}
    - {restart: {useLatestDefinitions: true}}
    - {complete: [a, a, a]}
  expect: {status: COMPLETED, workflowVersion: 2, tasks: [loop DO_WHILE pass=3, a__1, a__2, a__3]}

rerun_from_the_start_counts_passes_from_one:
  <<: *loop
  steps: [*fail, rerun, {complete: a, polled: {iteration: 1, taskId: <!a>}}, {complete: [b, a, b, z]}]
  expect: {status: COMPLETED, failedReferenceTaskNames: [], tasks: *clean_run}

rerun_from_the_failed_task_continues_its_pass:
  <<: *loop
  steps: [*fail, {rerun: {from: b__2}}, {complete: b, polled: {iteration: 2}}, {complete: z}]
  expect: {status: COMPLETED, tasks: *clean_run}

rerun_from_an_early_pass_repeats_the_later_ones:
  differs: causal-rerun
  <<: *loop
  steps:
    - *finish
    - {rerun: {from: b__1}}
    - {expect: {tasks: [loop DO_WHILE IN_PROGRESS pass=1, a__1, b__1 SCHEDULED: {taskId: <!b>}]}}
    - {complete: [b, a, b, z], output: {run: 2}}
  expect:
    status: COMPLETED
    tasks: *clean_run
    has: [loop DO_WHILE pass=2: {output: {iteration: 2, "1": {a: {}, b: {run: 2}}, "2": {a: {run: 2}, b: {run: 2}}}}]

rerun_from_the_loop_repeats_every_pass:
  <<: *loop
  steps: [*finish, {rerun: {from: loop}}, {complete: a, polled: {iteration: 1}}, {complete: [b, a, b, z]}]
  expect: {status: COMPLETED, tasks: *clean_run}

skip_steps_over_a_whole_loop:
  tasks: [first, {DO_WHILE: loop, loopCondition: $.loop.iteration < 2, loopOver: [a]}, z]
  steps: [{skip: loop}, {complete: [first, z]}, {idle: a}]
  expect: {status: COMPLETED, tasks: [loop SKIPPED, first, z]}

skip_of_a_body_task_lets_the_pass_end:
  differs: skip-anywhere
  tasks: [{DO_WHILE: loop, loopCondition: "false", loopOver: [a, b, c]}, z]
  steps: [{skip: b}, {complete: [a, c, z]}, {idle: b}]
  expect: {status: COMPLETED, has: [loop DO_WHILE pass=1, a__1, c__1, z]}

reset_callbacks_frees_a_body_task:
  <<: *loop
  steps: [{complete: [a, b]}, {postpone: a}, {idle: a}, resetCallbacks, {complete: [a, b, z]}]
  expect: {status: COMPLETED, tasks: *clean_run, has: [a__2: {pollCount: 2}]}

pause_holds_back_the_next_pass_until_resume:
  <<: *loop
  steps:
    - {complete: a}
    - {poll: b}
    - pause
    - {complete: b}
    - {idle: a}
    - {expect: {status: PAUSED, tasks: [loop DO_WHILE IN_PROGRESS pass=1, a__1, b__1]}}
    - resume
    - {complete: [a, b, z]}
  expect: {status: COMPLETED, tasks: *clean_run}

terminate_cancels_the_loop_and_its_open_task:
  <<: *loop
  steps: [{complete: [a, b]}, {poll: a}, terminate, {complete: a}, {idle: b}]
  expect: {status: TERMINATED, tasks: [loop DO_WHILE CANCELED pass=2, a__1, b__1, a__2 CANCELED]}
