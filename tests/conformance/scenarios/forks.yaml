.join: &join {JOIN: j, joinOn: [a, b]}
.listed: &listed
  FORK_JOIN_DYNAMIC: f
  dynamicForkTasksParam: list
  dynamicForkTasksInputParamName: inputs
  input: {list: "${plan.output.list}", inputs: "${plan.output.inputs}"}

the_join_leaves_out_empty_outputs:
  tasks: [{FORK_JOIN: f, forkTasks: [[a], [b]]}, *join]
  steps: [{complete: a}, {complete: b, output: {n: 2}}]
  expect: {status: COMPLETED, output: {b: {n: 2}}, tasks: [f FORK, a, b, j JOIN: {input: {joinOn: [a, b]}}]}

an_unjoined_branch_holds_up_only_the_end:
  tasks: [{FORK_JOIN: f, forkTasks: [[a], [b]]}, {JOIN: j, joinOn: [a]}, z]
  steps: [{complete: [a, z]}, {expect: {status: RUNNING, tasks: [f FORK, a, b SCHEDULED, j JOIN, z]}}, {complete: b}]
  expect: {status: COMPLETED}

an_empty_join_completes_at_once:
  tasks: [{FORK_JOIN: f, forkTasks: [[a]]}, {JOIN: j, joinOn: []}, z]
  expect: {tasks: [f FORK, a SCHEDULED, j JOIN, z SCHEDULED]}

a_fork_without_a_join_fails_the_workflow:
  tasks: [first, {FORK_JOIN: f, forkTasks: [[a]]}, z]
  steps: [{complete: first}]
  expect: {status: FAILED, tasks: [first]}

a_failed_branch_cancels_its_siblings:
  tasks: [{FORK_JOIN: f, forkTasks: [[a, b], [c]]}, {JOIN: j, joinOn: [b, c]}]
  steps: [{fail: a}]
  expect: {status: FAILED, tasks: [f FORK, a FAILED, c CANCELED, j JOIN CANCELED]}

instant_branches_advance_in_step:
  tasks:
    - {FORK_JOIN: f, forkTasks: [[{NOOP: a1}, {NOOP: a2}, {NOOP: a}], [{NOOP: b1}, {NOOP: b}]]}
    - *join
  expect: {status: COMPLETED, tasks: [f FORK, a1 NOOP, b1 NOOP, j JOIN, a2 NOOP, b NOOP, a NOOP]}

the_join_waits_for_the_retries_of_its_branches:
  taskDefs: {a: {retryCount: 1}, b: {retryCount: 1}}
  tasks: [{FORK_JOIN: f, forkTasks: [[a, c], [b, d]]}, {JOIN: j, joinOn: [c, d]}]
  steps: [{fail: [a, b]}, {complete: [a, b, c, d], output: {ok: true}}]
  expect:
    status: COMPLETED
    tasks: [f FORK, a FAILED, b FAILED, j JOIN: {output: {c: {ok: true}, d: {ok: true}}}, a retry=1, b retry=1, c, d]

the_join_ends_with_its_last_branch:
  differs: immediate-joins
  tasks: [{FORK_JOIN: f, forkTasks: [[a], [b]]}, *join, z]
  steps: [{complete: [a, b]}, {expect: {tasks: [f FORK, a, b, j JOIN, z SCHEDULED]}, within: 0}]

an_empty_dynamic_fork_goes_straight_on:
  tasks: [plan, *listed, {JOIN: j}, z]
  steps: [{complete: plan, output: {list: [], inputs: {}}}]
  expect: {tasks: [plan, f FORK, j JOIN: {output: {}}, z SCHEDULED]}

a_dynamic_fork_without_its_list_fails_the_workflow:
  tasks: [plan, *listed, {JOIN: j}]
  steps: [{complete: plan}]
  expect: {status: FAILED, tasks: [plan]}

a_dynamic_fork_may_not_reuse_a_reference:
  tasks: [plan, *listed, {JOIN: j}]
  steps: [{complete: plan, output: {list: [{name: ~plan, taskReferenceName: plan}], inputs: {plan: {}}}}]
  expect: {status: FAILED, tasks: [plan]}

the_inputs_of_dynamic_children_stay_data:
  differs: data-is-not-code
  tasks: [plan, *listed, {JOIN: j}]
  start: {input: {city: Oulu}}
  steps: [{complete: plan, output: {list: [{name: ~a, taskReferenceName: a}], inputs: {a: {to: "${workflow.input.city}"}}}}]
  expect: {has: [a SCHEDULED: {input: {to: "${workflow.input.city}"}}]}

a_dynamic_fork_can_start_sub_workflows:
  workflows: {kid: {tasks: [{NOOP: n}], outputParameters: {got: "${workflow.input.n}"}}}
  tasks: [{FORK_JOIN_DYNAMIC: f, input: {forkTaskWorkflow: ~kid, forkTaskName: k, forkTaskInputs: [{n: 1}, {n: 2}]}}, {JOIN: j}]
  expect:
    status: COMPLETED
    tasks: [f FORK, _k_0 SUB_WORKFLOW: {output: {got: 1, ...}}, _k_1 SUB_WORKFLOW: {output: {got: 2, ...}}, j JOIN]

a_dynamic_fork_can_run_system_tasks:
  tasks:
    - FORK_JOIN_DYNAMIC: f
      input: {forkTaskType: INLINE, forkTaskInputs: [{evaluatorType: graaljs, expression: $.__index + 10}]}
    - {JOIN: j}
  expect: {status: COMPLETED, output: {_INLINE_0: {result: 10}}, tasks: [f FORK, _INLINE_0 INLINE, j JOIN]}

an_optional_dynamic_fork_has_optional_children:
  taskDefs: {p: {}}
  tasks: [{FORK_JOIN_DYNAMIC: f, optional: true, input: {forkTaskName: ~p, forkTaskInputs: [1]}}, {JOIN: j}]
  steps: [{fail: p}]
  expect: {status: COMPLETED, has: [_~p_0 ~p COMPLETED_WITH_ERRORS]}

a_dynamic_fork_in_a_loop_names_later_children_after_itself:
  taskDefs: {p: {}}
  tasks:
    - DO_WHILE: loop
      loopCondition: $.loop.iteration < 2
      loopOver: [{FORK_JOIN_DYNAMIC: f, input: {forkTaskName: ~p, forkTaskInputs: [1]}}, {JOIN: j}]
  steps: [{complete: [p, p]}]
  expect:
    status: COMPLETED
    tasks: [loop DO_WHILE pass=2, f__1 FORK, _~p_0__1 ~p, j__1 JOIN, f__2 FORK, _f_~p_0__2 ~p, j__2 JOIN]
