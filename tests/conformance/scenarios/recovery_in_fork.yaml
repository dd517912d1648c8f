.fork: &fork
  tasks: [{FORK_JOIN: f, forkTasks: [[a, b], [c]]}, {JOIN: j, joinOn: [b, c]}, z]
.fail: &fail
  - {complete: a}
  - {fail: b}
  - {expect: {status: FAILED, has: [b FAILED: {taskId: <=b>}, c CANCELED]}}
.finish: &finish [{complete: [a, b, c, z]}, {expect: {status: COMPLETED, has: [a: {taskId: <=a>}]}}]
.clean_run: &clean_run [f FORK, a: {taskId: <!a>}, c, j JOIN, b, z]

retry_repeats_the_failed_and_cancelled_branches:
  <<: *fork
  steps: [*fail, retry, {idle: a}, {complete: [b, c, z]}]
  expect:
    status: COMPLETED
    reason: null
    tasks: [f FORK, a, c CANCELED, j JOIN, b FAILED, c retry=1, b retry=1: {retriedTaskId: <=b>}, z]

retry_resumes_the_child_of_a_branch:
  workflows: {kid: [a, b]}
  tasks: [{FORK_JOIN: f, forkTasks: [[{SUB_WORKFLOW: sub, workflow: kid}], [s]]}, {JOIN: j, joinOn: [sub, s]}, z]
  steps:
    - {complete: a}
    - {fail: b}
    - {expect: {status: FAILED, has: [sub SUB_WORKFLOW FAILED: {subWorkflowId: <=kid>}, s CANCELED]}}
    - {retry: {resumeSubworkflowTasks: true}}
    - {complete: [b, s, z]}
  expect:
    status: COMPLETED
    tasks:
      - f FORK
      - sub SUB_WORKFLOW: {subWorkflowId: <=kid>, child: {tasks: [a, b FAILED, b retry=1]}}
      - s retry=1
      - j JOIN
      - z

restart_runs_every_branch_again:
  <<: *fork
  steps: [*finish, restart, {complete: [a, b, c, z]}]
  expect: {status: COMPLETED, tasks: *clean_run}

restart_on_the_latest_definition_gains_a_branch:
  <<: *fork
  steps:
    - *fail
    - register: {version: 2, tasks: [{FORK_JOIN: f, forkTasks: [[a], [b], [c]]}, {JOIN: j, joinOn: [a, b, c]}]}
    - {restart: {useLatestDefinitions: true}}
    - {complete: [c, b, a]}
  expect: {status: COMPLETED, workflowVersion: 2, tasks: [f FORK, a, b, c, j JOIN]}

rerun_from_the_start_runs_every_branch_again:
  <<: *fork
  steps: [*finish, rerun, {complete: [a, b, c, z]}]
  expect: {status: COMPLETED, tasks: *clean_run}

rerun_from_the_failed_task_reopens_the_rest_in_place:
  <<: *fork
  steps: [*fail, {rerun: {from: b}}, {complete: [b, c, z]}]
  expect: {status: COMPLETED, tasks: [f FORK, a, c, j JOIN, b, z]}

rerun_gives_the_task_a_new_id:
  differs: new-attempt-id
  <<: *fork
  steps: [*fail, {rerun: {from: b}}]
  expect: {has: [b SCHEDULED: {taskId: <!b>}]}

rerun_from_after_the_join_leaves_the_fork_alone:
  <<: *fork
  steps: [*finish, {rerun: {from: z}}, {idle: [a, b, c]}, {complete: z, output: {again: true}}]
  expect: {status: COMPLETED, output: {again: true}, tasks: [f FORK, a: {taskId: <=a>}, c, j JOIN, b, z]}

rerun_from_one_branch_keeps_the_others:
  differs: causal-rerun
  tasks: [{FORK_JOIN: f, forkTasks: [[a1, a2], [b1, b2], [c1, c2]]}, {JOIN: j, joinOn: [a2, b2, c2]}, z]
  steps:
    - {complete: [a1, b1, c1, a2, b2, c2, z], output: {run: 1}}
    - {expect: {status: COMPLETED, has: [b1: {taskId: <=b1>}, j JOIN: {taskId: <=j>}]}}
    - {rerun: {from: b1}}
    - {expect: {tasks: [f FORK, a1, b1 SCHEDULED, c1, j JOIN IN_PROGRESS, a2, c2]}}
    - {complete: [b1, b2, z], output: {run: 2}}
  expect:
    status: COMPLETED
    tasks:
      - f FORK
      - a1
      - b1: {taskId: <!b1>}
      - c1
      - j JOIN: {taskId: <=j>, output: {a2: {run: 1}, b2: {run: 2}, c2: {run: 1}}}
      - a2
      - c2
      - b2
      - z

rerun_from_the_fork_runs_its_branches_again:
  differs: causal-rerun
  <<: *fork
  steps: [*finish, {rerun: {from: f}}, {complete: [a, b, c, z]}]
  expect: {status: COMPLETED, tasks: *clean_run}

rerun_from_a_dynamic_fork_expands_it_again:
  taskDefs: {p: {}}
  tasks: [{FORK_JOIN_DYNAMIC: f, input: {forkTaskName: ~p, forkTaskInputs: "${workflow.input.xs}"}}, {JOIN: j}]
  start: {input: {xs: [1]}}
  steps:
    - {complete: p}
    - {expect: {status: COMPLETED}}
    - {rerun: {from: f, workflowInput: {xs: [2, 3]}}}
    - {complete: [p, p], echo: true}
  expect:
    status: COMPLETED
    tasks: [f FORK, _~p_0 ~p: {output: {input: 2, ...}}, _~p_1 ~p: {output: {input: 3, ...}}, j JOIN]

skip_steps_over_the_middle_of_a_branch:
  tasks: [{FORK_JOIN: f, forkTasks: [[a, b, d], [c]]}, {JOIN: j, joinOn: [d, c]}]
  steps: [{skip: b}, {complete: [a, d, c]}, {idle: b}]
  expect: {status: COMPLETED, tasks: [b SKIPPED, f FORK, a, c, j JOIN, d]}

skip_of_a_joined_task_satisfies_the_join:
  differs: skip-anywhere
  <<: *fork
  steps: [{skip: b}, {complete: [a, c, z]}]
  expect: {status: COMPLETED, tasks: [b SKIPPED, f FORK, a, c, j JOIN, z]}

skip_of_the_first_task_of_a_branch_runs_the_second:
  differs: skip-anywhere
  tasks: [first, {FORK_JOIN: f, forkTasks: [[a, b], [c]]}, {JOIN: j, joinOn: [b, c]}]
  steps: [{skip: a}, {complete: [first, b, c]}, {idle: a}]
  expect: {status: COMPLETED, tasks: [a SKIPPED, first, f FORK, [b, c, j JOIN]]}

reset_callbacks_frees_every_branch:
  <<: *fork
  steps: [{postpone: a}, {postpone: c}, {idle: [a, c]}, resetCallbacks, {complete: [a, b, c, z]}]
  expect: {status: COMPLETED, tasks: [f FORK, a: {pollCount: 2}, c: {pollCount: 2}, j JOIN, b, z]}

pause_holds_back_successors_until_resume:
  <<: *fork
  steps:
    - pause
    - {complete: [c, a]}
    - {idle: b}
    - {expect: {status: PAUSED, tasks: [f FORK, a, c, j JOIN IN_PROGRESS]}}
    - resume
    - {complete: [b, z]}
  expect: {status: COMPLETED, tasks: [f FORK, a, c, j JOIN, b, z]}

terminate_cancels_the_branches_and_the_join:
  <<: *fork
  steps: [{complete: a}, {poll: b}, {terminate: {reason: enough}}, {idle: c}, {complete: b}]
  expect: {status: TERMINATED, reason: enough, tasks: [f FORK, a, c CANCELED, j JOIN CANCELED, b CANCELED]}
