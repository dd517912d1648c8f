"""A stand-in for a payment provider. It reads requests from one SQS queue and answers on Podium's."""

import json
import threading

import boto3
import httpx


def serve_payments(api_url: str, stop: threading.Event) -> None:
    sqs = boto3.Session().client("sqs")
    requests_url = sqs.create_queue(QueueName="payment_requests")["QueueUrl"]
    reply_urls = httpx.get(f"{api_url}/queue", trust_env=False).raise_for_status().json()
    while not stop.is_set():
        for message in sqs.receive_message(QueueUrl=requests_url, WaitTimeSeconds=1).get("Messages", []):
            request = json.loads(message["Body"])
            reply = {
                "externalId": json.dumps(
                    {"workflowId": request["workflowInstanceId"], "taskRefName": request["replyTo"]}
                ),
                "paymentId": f"pay-{request['orderId']}",
                "chargedCents": request["amountCents"],
            }
            sqs.send_message(QueueUrl=reply_urls["COMPLETED"], MessageBody=json.dumps(reply))
            sqs.delete_message(QueueUrl=requests_url, ReceiptHandle=message["ReceiptHandle"])
