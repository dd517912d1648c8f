# The places where each subject of scenarios/task_types.yaml runs. A slot takes the subject's key of that name.
# The worker task `next` follows the subject, and shows what later tasks can read from it.

.next: &next {SIMPLE: next, input: {seen: {slot: read}}}
.steps: &steps
  - {slot: steps}
  - {complete: next, polled: {input: {seen: {slot: value}}}, output: {done: true}}

at_top_level:
  tasks: [{slot: tasks}, *next]
  steps: *steps
  expect: {status: COMPLETED, output: {done: true}, tasks: [{slot: records}, next]}

in_fork:
  tasks:
    - {FORK_JOIN: outer, forkTasks: [[side], [{slot: tasks}, *next]]}
    - {JOIN: outer_join, joinOn: [side, next]}
  steps: [*steps, {complete: side, output: {side: 1}}]
  expect:
    status: COMPLETED
    tasks:
      - outer FORK
      - side
      - [{slot: records}, outer_join JOIN: {output: {side: {side: 1}, next: {done: true}}}]
      - next

in_loop:
  tasks:
    - {DO_WHILE: outer, loopCondition: $.outer.iteration < 2, loopOver: [{slot: tasks}, *next]}
  steps:
    - {slot: steps, suffix: __1}
    - {complete: next, polled: {input: {seen: {slot: value, suffix: __1}}}}
    - {slot: steps, suffix: __2}
    - {complete: next, polled: {input: {seen: {slot: value, suffix: __2}}}}
  expect:
    status: COMPLETED
    tasks: [outer DO_WHILE pass=2, {slot: records, suffix: __1}, next__1, {slot: records, suffix: __2}, next__2]

in_switch:
  tasks:
    - SWITCH: outer
      evaluatorType: value-param
      expression: way
      input: {way: taken}
      decisionCases: {taken: [{slot: tasks}, *next], untaken: [untaken]}
    - last
  steps: [*steps, {complete: last}]
  expect: {status: COMPLETED, tasks: [outer SWITCH, {slot: records}, next, last]}

in_sub_workflow:
  workflows: {nested: [{slot: tasks}, *next]}
  tasks: [{SUB_WORKFLOW: outer, workflow: nested}]
  steps:
    - {slot: steps, in: outer}
    - {complete: next, polled: {input: {seen: {slot: value}}}, output: {done: true}}
  expect:
    status: COMPLETED
    output: {done: true, subWorkflowId: <any>}
    tasks: [outer SUB_WORKFLOW: {child: {status: COMPLETED, tasks: [{slot: records}, next]}}]
