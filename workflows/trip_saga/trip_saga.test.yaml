workflow: trip_saga
input: {tripId: T-2041, city: Lisbon, nights: 3, cardLimitCents: 150000}
mocks:
  flight: {output: {bookingId: flight-1, priceCents: 32000}}
  hotel: {output: {bookingId: hotel-1, priceCents: 42000}}
  car: {output: {bookingId: car-1, priceCents: 13500}}

cases:
  - name: all three are booked and paid for
    mocks:
      payment: {output: {chargedCents: 87500}}
    expect:
      output: {bookings: [flight-1, hotel-1, car-1], chargedCents: 87500}
      tasks:
        payment: {input: {pricesCents: [32000, 42000, 13500]}}

  - name: a declined card cancels every booking, newest first
    mocks:
      payment: {status: FAILED_WITH_TERMINAL_ERROR, reason: The card was declined.}
    expect: {status: FAILED, reason: The card was declined.}
    failureWorkflow:
      mocks:
        cancel: {}
      expect:
        name: trip_saga_undo
        output: {cancelled: [car-1, hotel-1, flight-1]}
        tasks:
          cancel__1: {name: cancel_car, input: {bookingId: car-1}}
          cancel__3: {name: cancel_flight}

  - name: with no flight there is nothing to cancel
    mocks:
      flight: {status: FAILED, reason: The airline is down.}
    expect:
      status: FAILED
      tasks:
        flight: {attempts: 3}
    failureWorkflow:
      expect:
        output: {cancelled: []}
        notRan: [cancel]
