.twice: &twice {DO_WHILE: loop, loopCondition: $.loop.iteration < 2, loopOver: [a]}
.over_items: &over_items
  DO_WHILE: loop
  items: ${workflow.input.xs}
  loopCondition: ""
  loopOver: [{SIMPLE: a, input: {item: "${loop.output.loopItem}"}}]
.two_by_two: &two_by_two
  tasks:
    - DO_WHILE: outer
      loopCondition: $.outer.iteration < 2
      loopOver:
        - DO_WHILE: inner
          loopCondition: $.inner.iteration < 2
          loopOver: [{SIMPLE: a, input: {at: "${outer.output.iteration}.${inner.output.iteration}"}}]

the_body_runs_once_before_the_condition:
  tasks: [{<<: *twice, loopCondition: "false"}]
  steps: [{complete: a, output: {n: 1}}]
  expect: {status: COMPLETED, output: {n: 1}, tasks: [loop DO_WHILE pass=1, a__1]}

the_condition_reads_freshly_resolved_inputs:
  definition: {variables: {stop: false}}
  tasks:
    - DO_WHILE: loop
      input: {stop: "${workflow.variables.stop}"}
      loopCondition: "if ($.stop) { false; } else { true; }"
      loopOver: [a, {SET_VARIABLE: v, input: {stop: "${a.output.stop}"}}]
  steps: [{complete: a, output: {stop: false}}, {complete: a, output: {stop: true}}]
  expect:
    status: COMPLETED
    variables: {stop: true}
    tasks: [loop DO_WHILE pass=2, a__1, v__1 SET_VARIABLE, a__2, v__2 SET_VARIABLE]

an_error_in_the_condition_fails_the_loop:
  tasks: [{<<: *twice, loopCondition: $.a.no.such}]
  steps: [{complete: a}]
  expect: {status: FAILED, tasks: [loop DO_WHILE FAILED_WITH_TERMINAL_ERROR pass=1, a__1]}

a_reference_means_its_latest_pass:
  tasks: [*twice, {SIMPLE: z, input: {latest: "${a.output.n}"}}]
  steps: [{complete: a, output: {n: 1}}, {complete: a, output: {n: 2}}]
  expect: {has: [z SCHEDULED: {input: {latest: 2}}]}

a_retry_stays_in_its_pass:
  taskDefs: {a: {retryCount: 1}}
  tasks: [{<<: *twice, loopOver: [a, b]}]
  steps: [{complete: [a, b]}, {fail: a}, {complete: a}, {complete: b, output: {last: true}}]
  expect:
    status: COMPLETED
    output: {last: true}
    failedReferenceTaskNames: [a__2]
    tasks: [loop DO_WHILE pass=2, a__1, b__1, a__2 FAILED: {retried: true}, a__2 retry=1, b__2]

an_update_finds_the_open_pass_without_its_suffix:
  tasks: [{<<: *twice, loopOver: [{WAIT: w}]}]
  steps:
    - {request: "POST /tasks/{main}/w/COMPLETED", body: {n: 1}}
    - {expect: {has: [w__2 WAIT IN_PROGRESS]}}
    - {request: "POST /tasks/{main}/w/COMPLETED", body: {n: 2}}
  expect: {status: COMPLETED, tasks: [loop DO_WHILE pass=2, w__1 WAIT: {output: {n: 1}}, w__2 WAIT: {output: {n: 2}}]}

an_empty_list_runs_no_pass:
  tasks: [*over_items, z]
  start: {input: {xs: []}}
  expect: {tasks: [loop DO_WHILE: {output: {iteration: 0}}, z SCHEDULED]}

a_condition_can_end_a_list_early:
  tasks: [{<<: *over_items, loopCondition: $.loop.iteration < 2}]
  start: {input: {xs: [p, q, r]}}
  steps: [{complete: [a, a]}]
  expect: {status: COMPLETED, tasks: [loop DO_WHILE pass=2, a__1: {input: {item: p}}, a__2: {input: {item: q}}]}

a_mistyped_keep_last_n_fails_the_workflow:
  differs: bad-computed-values
  tasks: [first, {<<: *twice, input: {keepLastN: several}}]
  steps: [{complete: first}]
  expect: {status: FAILED, reason: <like *keepLastN*>}

references_may_hold_a_double_underscore:
  differs: double-underscore
  harms: Conductor decides this run in an endless loop, and keeps a thread busy with it.
  tasks:
    - DO_WHILE: eu__loop
      loopCondition: $.eu__loop.iteration < 2
      loopOver: [eu__fetch, {SIMPLE: eu__store, input: {n: "${eu__fetch.output.n}"}}]
  steps: [{complete: [eu__fetch, eu__store], output: {n: 1}}, {complete: [eu__fetch, eu__store], output: {n: 2}}]
  expect:
    status: COMPLETED
    tasks: [eu__loop DO_WHILE pass=2, eu__fetch__1, eu__store__1: {input: {n: 1}}, eu__fetch__2, eu__store__2: {input: {n: 2}}]

a_loop_in_a_loop_counts_its_own_passes:
  differs: nested-loops
  <<: *two_by_two
  steps: [{complete: [a, a, a, a]}]
  expect:
    status: COMPLETED
    tasks:
      - outer DO_WHILE pass=2
      - inner__1 DO_WHILE pass=2
      - a__1__1: {input: {at: "1.1"}}
      - a__1__2: {input: {at: "1.2"}}
      - inner__2 DO_WHILE pass=2
      - a__2__1: {input: {at: "2.1"}}
      - a__2__2: {input: {at: "2.2"}}

retry_continues_both_of_two_nested_loops:
  differs: nested-loops
  <<: *two_by_two
  steps: [{complete: a}, {fail: a}, {expect: {status: FAILED}}, retry, {complete: [a, a, a]}]
  expect:
    status: COMPLETED
    tasks:
      - outer DO_WHILE pass=2
      - inner__1 DO_WHILE pass=2
      - a__1__1
      - a__1__2 FAILED
      - a__1__2 retry=1
      - inner__2 DO_WHILE pass=2
      - a__2__1
      - a__2__2

a_list_loop_in_a_list_loop_walks_each_row:
  differs: nested-loops
  tasks:
    - <<: *over_items
      loopOver:
        - DO_WHILE: row
          input: {_items: "${loop.output.loopItem}"}
          loopCondition: ""
          loopOver: [{SIMPLE: a, input: {cell: "${row.output.loopItem}"}}]
  start: {input: {xs: [[p, q], [r]]}}
  steps: [{complete: [a, a, a]}]
  expect:
    status: COMPLETED
    tasks:
      - loop DO_WHILE pass=2
      - row__1 DO_WHILE pass=2
      - a__1__1: {input: {cell: p}}
      - a__1__2: {input: {cell: q}}
      - row__2 DO_WHILE pass=1
      - a__2__1: {input: {cell: r}}

an_inner_list_starts_over_in_each_outer_pass:
  differs: nested-loops
  tasks: [{DO_WHILE: outer, loopCondition: $.outer.iteration < 2, loopOver: [*over_items]}]
  start: {input: {xs: [p, q]}}
  steps: [{complete: [a, a, a, a]}]
  expect:
    status: COMPLETED
    tasks:
      - outer DO_WHILE pass=2
      - loop__1 DO_WHILE pass=2
      - a__1__1
      - a__1__2: {input: {item: q}}
      - loop__2 DO_WHILE pass=2
      - a__2__1: {input: {item: p}}
      - a__2__2

an_inner_loop_drops_only_its_own_passes:
  differs: nested-loops
  tasks:
    - <<: *twice
      loopOver: [{DO_WHILE: inner, input: {keepLastN: 1}, loopCondition: $.inner.iteration < 2, loopOver: [a]}]
  steps: [{complete: [a, a, a, a]}]
  expect:
    status: COMPLETED
    tasks: [loop DO_WHILE pass=2, inner__1 DO_WHILE pass=2, a__1__2, inner__2 DO_WHILE pass=2, a__2__2]
