// Google's fake of Pub/Sub as a program. Its argument is the address to listen on.
//
// Like the service, and unlike the fake alone, it takes requests of 10 MB and refuses a request with several ordering
// keys. It denies access to a topic whose name ends in "denied".
package main

import (
	"context"
	"log"
	"net"
	"os"
	"strings"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func check(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if publish, ok := request.(*pubsubpb.PublishRequest); ok {
		if strings.HasSuffix(publish.Topic, "denied") {
			return nil, status.Error(codes.PermissionDenied, "User not authorized to perform this action.")
		}
		for _, message := range publish.Messages {
			if message.OrderingKey != publish.Messages[0].OrderingKey {
				return nil, status.Error(codes.FailedPrecondition, "The messages have different ordering keys.")
			}
		}
	}
	return next(ctx, request)
}

func main() {
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	pstest.SetMinAckDeadline(time.Second)
	fake := pstest.NewServerWithAddress("127.0.0.1:0")
	server := grpc.NewServer(grpc.MaxRecvMsgSize(10_000_000), grpc.UnaryInterceptor(check))
	pubsubpb.RegisterPublisherServer(server, &fake.GServer)
	pubsubpb.RegisterSubscriberServer(server, &fake.GServer)
	log.Fatal(server.Serve(listener))
}
