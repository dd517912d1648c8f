workflow: document_search
input:
  provider: ollama
  embeddingModel: all-minilm
  chatModel: llama3.2
  question: How long does a refund take?
  documents: [{id: shipping, text: Within a week.}, {id: refunds, text: Five days.}]
mocks:
  index: {}
  search: {output: {result: [{parentDocId: refunds, text: Five days.}]}}
  answer: {output: {result: It takes five days.}}

cases:
  - name: the model is given what the search found
    expect:
      output: {answer: It takes five days., source: refunds}
      tasks:
        index__2: {input: {docId: refunds, index: all-minilm}}
        answer: {input: {userInput: {sources: [{parentDocId: refunds, text: Five days.}]}}}

  - name: no question is answered if a document cannot be indexed
    mocks:
      index__1: {status: FAILED_WITH_TERMINAL_ERROR, reason: The text to index is blank.}
    expect:
      status: FAILED
      notRan: [search, answer]

  - name: with no documents, what was indexed earlier is searched
    input: {documents: []}
    expect:
      output: {source: refunds}
      notRan: [index]
