"""An order: stock and fraud are checked side by side, a payment service answers by SQS, and the parcel ships."""
