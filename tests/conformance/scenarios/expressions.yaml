.data: &data
  input: {xs: [{n: 1, t: p}, {n: 2, t: q}, {n: 3, t: p}], m: {k: v, two words: 2}, i: 1, ok: true, price: 2.0}

a_whole_expression_keeps_its_type:
  tasks: [a, {SIMPLE: b, input: {all: "${a.output}", deep: [{gone: "${a.output.no.such}"}], path: "/o/${a.output.big}"}}]
  steps: [{complete: a, output: &values {id: 70412, big: 9007199254740993, price: 19.95, code: "007", gap: null}}]
  expect: {has: [b SCHEDULED: {input: {all: *values, deep: [{gone: null}], path: /o/9007199254740993}}]}

paths_select_slice_and_filter:
  tasks:
    - SIMPLE: a
      input:
        last: ${workflow.input.xs[-1].n}
        quoted: ${workflow.input.m['two words']}
        every: ${workflow.input.xs[*].n}
        slice: ${workflow.input.xs[0:2].t}
        filtered: ${workflow.input.xs[?(@.n > 1)].n}
        unmatched: ${workflow.input.xs[?(@.n > 9)]}
        size: ${workflow.input.xs.length()}
  start: *data
  steps:
    - poll: a
      polled: {input: {last: 3, quoted: 2, every: [1, 2, 3], slice: [p, q], filtered: [2, 3], unmatched: [], size: 3}}

values_in_text_are_written_as_java_writes_them:
  tasks:
    - SIMPLE: a
      input:
        scalars: ${workflow.input.ok} ${workflow.input.price} ${workflow.input.gone}
        object: is ${workflow.input.xs[0]}
        matches: is ${workflow.input.xs[*].t}
  start: *data
  steps: [{poll: a, polled: {input: {scalars: true 2.0 null, object: "is {n=1, t=p}", matches: 'is ["p","q","p"]'}}}]

expressions_nest_and_can_be_escaped:
  tasks: [{SIMPLE: a, input: {nested: "${workflow.input.xs[${workflow.input.i}].t}", escaped: "$${workflow.input.i}"}}]
  start: *data
  steps: [{poll: a, polled: {input: {nested: q, escaped: "${workflow.input.i}"}}}]

facts_about_the_run_can_be_read:
  tasks:
    - a
    - SIMPLE: b
      input:
        run: ${workflow.workflowId}
        about: ${workflow.workflowType} ${workflow.version} ${workflow.correlationId} ${a.status} ${a.retryCount}
        own: ${CPEWF_TASK_ID}
  start: {correlationId: order-7}
  steps:
    - {complete: a}
    - {poll: b, polled: {taskId: <=b>, input: {run: <=main>, about: ~main 1 order-7 COMPLETED 0, own: <=b>}}}

a_task_template_fills_absent_keys:
  taskDefs: {a: {inputTemplate: {lang: fi, size: 1, box: {w: 1, h: 2}, index: "${workflow.input.i}"}}}
  tasks: [{SIMPLE: a, input: {size: 2, box: {w: 3}}}]
  start: *data
  steps: [{poll: a, polled: {input: {lang: fi, size: 2, box: {w: 3}, index: 1}}}]

a_workflow_template_fills_absent_keys:
  definition: {inputTemplate: {lang: fi, size: 1}}
  tasks: [a]
  start: {input: {size: 2}}
  expect: {input: {lang: fi, size: 2}}

a_workflow_template_fills_an_empty_input:
  differs: input-template
  definition: {inputTemplate: {lang: fi}}
  tasks: [{SIMPLE: a, input: {lang: "${workflow.input.lang}"}}]
  start: {input: {}}
  expect: {input: {lang: fi}, tasks: [a SCHEDULED: {input: {lang: fi}}]}

the_environment_can_be_read:
  tasks:
    - SIMPLE: a
      input: {region: "${workflow.env.REGION}", max: "${workflow.env.LIMITS.order.max}"}
  expect: {tasks: [a SCHEDULED: {input: {region: eu-north, max: 7}}]}

a_secret_reaches_the_worker_but_is_not_stored:
  tasks:
    - SIMPLE: a
      input: &references
        header: Bearer ${workflow.secrets.TOKEN}
        user: ${workflow.secrets.DB.user}
  steps: [{complete: a, polled: {input: {header: Bearer s3cret, user: ada}}}]
  expect: {status: COMPLETED, tasks: [a: {input: *references}]}

a_secret_reaches_an_http_call_and_its_echo_is_not_stored:
  differs: echoed-secrets
  tasks: [{HTTP: x, input: {uri: <stub>/echo, method: GET, headers: &headers {X-Tag: "${workflow.secrets.TOKEN}"}}}]
  expect:
    status: COMPLETED
    tasks: [x HTTP: {input: {headers: *headers, ...}, output: {response: {body: {tag: "[redacted]", ...}, ...}}}]

runtime_metadata_is_filled_in_at_the_poll:
  taskDefs: {a: {runtimeMetadata: [TOKEN, REGION, UNSET]}}
  tasks: [a]
  steps: [{poll: a, polled: {runtimeMetadata: {TOKEN: s3cret, REGION: eu-north}}}]

data_cannot_name_a_secret:
  differs: data-is-not-code
  tasks: [{SIMPLE: a, input: {note: "${workflow.input.note}"}}]
  start: {input: {note: "${workflow.secrets.TOKEN}"}}
  steps: [{poll: a, polled: {input: {note: "${workflow.secrets.TOKEN}"}}}]

data_in_a_dynamic_fork_cannot_name_the_environment:
  differs: data-is-not-code
  tasks: [{FORK_JOIN_DYNAMIC: f, input: {forkTaskName: ~a, forkTaskInputs: "${workflow.input.xs}"}}, {JOIN: j}]
  start: {input: {xs: [{note: "${workflow.env.REGION}"}]}}
  steps: [{poll: a, polled: {input: {note: <not eu-north>, __index: 0}}}]

a_bare_name_does_not_read_a_process_variable:
  differs: process-environment
  tasks: [{DO_WHILE: once, loopCondition: "false", loopOver: [{SIMPLE: a, input: {note: "${CONDUCTOR_SECRET_TOKEN}"}}]}]
  steps: [{poll: a, polled: {input: {note: null}}}]

a_missing_secret_fails_its_task:
  differs: missing-values
  tasks: [{HTTP: x, input: {uri: <stub>/echo, method: GET, headers: {X-Tag: "Bearer ${workflow.secrets.UNSET}"}}}]
  expect: {status: FAILED, tasks: [x HTTP FAILED]}

a_missing_environment_value_fails_its_task:
  differs: missing-values
  tasks: [{SIMPLE: a, input: {url: "${workflow.env.UNSET}/x"}}]
  expect: {status: FAILED, tasks: [a FAILED_WITH_TERMINAL_ERROR]}
