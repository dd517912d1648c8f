workflow: order_fulfilment
input:
  orderId: A-1001
  items: [{sku: teapot, quantity: 1}]
  amountCents: 6450
mocks:
  reserve_stock: {output: {warehouse: north}}
  check_fraud: {output: {risk: low}}
  await_payment: {output: {paymentId: pay-1}, takes: 2m}
  ship_order: {output: {trackingNumber: TRK-1}}

cases:
  - name: a paid order ships from the warehouse that has its stock
    expect:
      output: {paymentId: pay-1, trackingNumber: TRK-1}
      elapsed: 2m
      tasks:
        request_payment: {input: {orderId: A-1001, amountCents: 6450, replyTo: await_payment}}
        ship_order: {input: {warehouse: north}}

  - name: a risky order is rejected before any payment is asked for
    mocks:
      check_fraud: {output: {risk: high}}
    expect:
      status: FAILED
      reason: looks fraudulent
      notRan: [request_payment, ship_order]

  - name: reserving stock backs off until it works
    mocks:
      reserve_stock:
        - {status: FAILED, reason: The warehouse is busy.}
        - {status: FAILED, reason: The warehouse is busy.}
        - {output: {warehouse: south}}
    expect:
      tasks:
        reserve_stock: {attempts: 3, elapsed: 3s}
        ship_order: {input: {warehouse: south}}

  - name: an order that nobody pays for times out
    mocks:
      await_payment: {never: answers}
    expect:
      status: TIMED_OUT
      elapsed: 15m
      notRan: [ship_order]
