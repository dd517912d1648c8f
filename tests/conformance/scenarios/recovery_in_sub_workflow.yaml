.sub: &sub {SUB_WORKFLOW: sub, workflow: kid}
.family: &family
  workflows: {kid: [a, b]}
  tasks: [*sub, z]
.forked: &forked
  workflows: {kid: [a, b]}
  tasks: [{FORK_JOIN: f, forkTasks: [[*sub], [s]]}, {JOIN: j, joinOn: [sub, s]}, z]
.three_deep: &three_deep
  workflows: {grandkid: [a, b], kid: [{SUB_WORKFLOW: sub, workflow: grandkid}]}
  tasks: [*sub, z]
.fail: &fail
  - {complete: a}
  - {fail: b}
  - {expect: {status: FAILED, has: [sub SUB_WORKFLOW FAILED: {subWorkflowId: <=kid>}]}}
.new_child: &new_child
  status: COMPLETED
  tasks: [sub SUB_WORKFLOW: {subWorkflowId: <!kid>, child: {tasks: [a, b]}}, z]
.same_child: &same_child
  status: COMPLETED
  reason: null
  tasks: [sub SUB_WORKFLOW: {subWorkflowId: <=kid>, child: {tasks: [a, b]}}, z]
.resumed_child: &resumed_child
  status: COMPLETED
  reason: null
  tasks: [sub SUB_WORKFLOW: {subWorkflowId: <=kid>, child: {tasks: [a, b FAILED, b retry=1]}}, z]
.resumed_grandchild: &resumed_grandchild
  status: COMPLETED
  tasks:
    - sub SUB_WORKFLOW: {child: {tasks: [sub SUB_WORKFLOW: {child: {tasks: [a, b FAILED, b retry=1]}}]}}
    - z

retry_of_the_parent_starts_a_new_child:
  <<: *family
  steps: [*fail, retry, {complete: [a, b, z]}]
  expect:
    status: COMPLETED
    tasks:
      - sub SUB_WORKFLOW FAILED: {child: {status: FAILED}}
      - sub SUB_WORKFLOW retry=1: {subWorkflowId: <!kid>, child: {tasks: [a, b]}}
      - z

retry_of_the_parent_can_resume_the_child:
  <<: *family
  steps: [*fail, {retry: {resumeSubworkflowTasks: true}}, {complete: [b, z]}]
  expect: *resumed_child

retry_of_the_parent_can_resume_a_grandchild:
  <<: *three_deep
  steps: [*fail, {retry: {resumeSubworkflowTasks: true}}, {complete: [b, z]}]
  expect: *resumed_grandchild

retry_of_the_child_reopens_the_parent:
  <<: *family
  steps:
    - *fail
    - {retry: {}, in: sub}
    - {expect: {status: RUNNING, tasks: [sub SUB_WORKFLOW IN_PROGRESS]}}
    - {complete: [b, z]}
  expect: *resumed_child

retry_of_a_grandchild_reopens_every_ancestor:
  <<: *three_deep
  steps: [*fail, {retry: {}, in: sub/sub}, {complete: [b, z]}]
  expect: *resumed_grandchild

retry_of_the_child_reopens_the_cancelled_branch_of_the_parent:
  <<: *forked
  steps: [*fail, {retry: {}, in: sub}, {idle: a}, {complete: [s, b, z]}]
  expect: {status: COMPLETED, tasks: [f FORK, sub SUB_WORKFLOW: {subWorkflowId: <=kid>}, s retry=1, j JOIN, z]}

retry_of_the_child_resumes_its_terminated_sibling:
  workflows: {kid: [a, b], twin: [s]}
  tasks: [{FORK_JOIN: f, forkTasks: [[*sub], [{SUB_WORKFLOW: sib, workflow: twin}]]}, {JOIN: j, joinOn: [sub, sib]}]
  steps:
    - {poll: s}
    - *fail
    - {expect: {has: [sib SUB_WORKFLOW CANCELED: {subWorkflowId: <=twin>, child: {status: TERMINATED}}]}}
    - {complete: s}
    - {retry: {}, in: sub}
    - {complete: [s, b]}
  expect:
    status: COMPLETED
    tasks:
      - f FORK
      - sub SUB_WORKFLOW
      - sib SUB_WORKFLOW: {subWorkflowId: <=twin>, child: {tasks: [s CANCELED, s retry=1]}}
      - j JOIN

retry_of_an_optional_child_leaves_the_parent_alone:
  <<: *family
  tasks: [{<<: *sub, optional: true}, z]
  steps:
    - {fail: a}
    - {complete: z}
    - {retry: {}, in: sub}
    - {complete: a}
  expect:
    status: COMPLETED
    tasks: [sub SUB_WORKFLOW COMPLETED_WITH_ERRORS: {child: {status: RUNNING, has: [b SCHEDULED]}}, z]

restart_of_the_parent_starts_a_new_child:
  <<: *family
  steps: [*fail, restart, {complete: [a, b, z]}]
  expect: *new_child

restart_of_the_child_reopens_the_parent:
  <<: *family
  steps: [*fail, {restart: {}, in: sub}, {complete: [a, b, z]}]
  expect: *same_child

restart_of_the_child_reopens_a_fork_in_the_parent:
  <<: *forked
  steps: [*fail, {restart: {}, in: sub}, {complete: [s, a, b, z]}]
  expect: {status: COMPLETED, tasks: [f FORK, sub SUB_WORKFLOW: {child: {tasks: [a, b]}}, s retry=1, j JOIN, z]}

restart_of_the_parent_on_the_latest_definitions_takes_the_newest_child:
  <<: *family
  steps:
    - *fail
    - {register: {name: ~kid, version: 2, tasks: [b]}}
    - {restart: {useLatestDefinitions: true}}
    - {complete: [b, z]}
  expect: {status: COMPLETED, tasks: [sub SUB_WORKFLOW: {child: {workflowVersion: 2, tasks: [b]}}, z]}

restart_of_the_child_on_the_latest_definition_reopens_the_parent:
  <<: *family
  steps:
    - *fail
    - {register: {name: ~kid, version: 2, tasks: [b]}}
    - {restart: {useLatestDefinitions: true}, in: sub}
    - {complete: [b, z]}
  expect:
    status: COMPLETED
    tasks: [sub SUB_WORKFLOW: {subWorkflowId: <=kid>, child: {workflowVersion: 2, tasks: [b]}}, z]

rerun_of_the_parent_starts_a_new_child:
  <<: *family
  steps: [*fail, rerun, {complete: [a, b, z]}]
  expect: *new_child

rerun_of_the_child_reopens_the_parent:
  <<: *family
  steps: [*fail, {rerun: {}, in: sub}, {complete: [a, b, z]}]
  expect: *same_child

rerun_from_the_sub_workflow_task_starts_a_new_child:
  <<: *family
  steps: [*fail, {rerun: {from: sub}}, {complete: [a, b, z]}]
  expect: *new_child

rerun_of_the_child_from_a_task_reopens_the_parent:
  <<: *family
  steps: [*fail, {rerun: {from: b}, in: sub}, {idle: a}, {complete: [b, z]}]
  expect: *same_child

rerun_of_the_parent_finds_a_task_of_the_child:
  <<: *family
  steps: [*fail, {rerun: {from: sub/b}}, {idle: a}, {complete: [b, z]}]
  expect: *same_child

rerun_from_a_completed_sub_workflow_task_repeats_what_follows:
  differs: causal-rerun
  <<: *family
  steps:
    - {complete: [a, b, z]}
    - {expect: {status: COMPLETED, has: [sub SUB_WORKFLOW: {subWorkflowId: <=kid>}]}}
    - {rerun: {from: sub}}
    - {complete: [a, b, z]}
  expect: *new_child

skip_in_the_child_steps_over_its_task:
  <<: *family
  steps: [{poll: a}, {skip: b, in: sub}, {complete: [a, z]}]
  expect: {status: COMPLETED, tasks: [sub SUB_WORKFLOW: {child: {tasks: [b SKIPPED, a]}}, z]}

skip_of_the_sub_workflow_task_starts_no_child:
  <<: *family
  tasks: [first, *sub, z]
  steps: [{skip: sub}, {complete: [first, z]}, {idle: a}]
  expect: {status: COMPLETED, tasks: [sub SKIPPED: {subWorkflowId: null}, first, z]}

reset_callbacks_reaches_only_the_addressed_run:
  <<: *family
  steps: [{postpone: a}, resetCallbacks, {idle: a}, {resetCallbacks: {}, in: sub}, {complete: [a, b, z]}]
  expect: {status: COMPLETED, tasks: [sub SUB_WORKFLOW: {child: {tasks: [a: {pollCount: 2}, b]}}, z]}

pause_of_the_parent_lets_the_child_finish:
  <<: *family
  steps:
    - {poll: a}
    - pause
    - {complete: [a, b]}
    - {expect: {status: COMPLETED}, in: sub}
    - {idle: z}
    - resume
    - {complete: z}
  expect: {status: COMPLETED, tasks: [sub SUB_WORKFLOW, z]}

pause_of_the_child_leaves_the_parent_running:
  <<: *family
  steps:
    - {poll: a}
    - {pause: {}, in: sub}
    - {complete: a}
    - {idle: b}
    - {expect: {status: RUNNING, tasks: [sub SUB_WORKFLOW IN_PROGRESS: {child: {status: PAUSED}}]}}
    - {resume: {}, in: sub}
    - {complete: [b, z]}
  expect: {status: COMPLETED, tasks: [sub SUB_WORKFLOW, z]}

terminate_of_the_parent_reaches_every_descendant:
  <<: *three_deep
  steps: [{expect: {has: [a SCHEDULED]}, in: sub/sub}, {terminate: {reason: enough}}]
  expect:
    status: TERMINATED
    tasks:
      - sub SUB_WORKFLOW CANCELED:
          child:
            status: TERMINATED
            reason: "Parent workflow has been terminated with reason: enough"
            tasks: [sub SUB_WORKFLOW CANCELED: {child: {status: TERMINATED, tasks: [a CANCELED]}}]

terminate_of_the_child_terminates_the_parent:
  <<: *forked
  steps: [{poll: a}, {terminate: {}, in: sub}]
  expect: {status: TERMINATED, has: [sub SUB_WORKFLOW CANCELED, s CANCELED]}

retry_of_a_child_does_not_revive_a_terminated_parent:
  differs: tree-recovery
  <<: *family
  steps:
    - {poll: a}
    - terminate
    - {expect: {status: TERMINATED}, in: sub}
    - {retry: {}, in: sub, answer: 409}
  expect: {status: TERMINATED}

rerun_in_a_completed_child_repeats_what_followed_it:
  differs: tree-recovery
  <<: *family
  steps:
    - {complete: [a, b, z]}
    - {expect: {status: COMPLETED}}
    - {rerun: {from: b}, in: sub}
    - {complete: [b, z], output: {again: true}}
  expect: {status: COMPLETED, output: {again: true}}
