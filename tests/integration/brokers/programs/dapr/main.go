// Dapr's runtime as a sidecar, with Redis streams as its only component, since all of daprd's take very long to build.
//
// It listens only on 127.0.0.1, and has no metrics and no name resolver. Its arguments are a folder of resources, its
// HTTP and gRPC ports, and the application's port or "".
package main

import (
	"context"
	"log"
	"os"

	"github.com/dapr/components-contrib/pubsub/redis"
	"github.com/dapr/dapr/pkg/components/pubsub"
	"github.com/dapr/dapr/pkg/components/wfbackend"
	"github.com/dapr/dapr/pkg/components/workflows"
	"github.com/dapr/dapr/pkg/healthz"
	"github.com/dapr/dapr/pkg/metrics"
	"github.com/dapr/dapr/pkg/modes"
	"github.com/dapr/dapr/pkg/runtime"
	"github.com/dapr/dapr/pkg/runtime/registry"
	"github.com/dapr/dapr/pkg/security"
	"github.com/dapr/kit/logger"
)

const appID, loopback = "podium", "127.0.0.1"

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx, health, output := context.Background(), healthz.New(), logger.NewLogger("sidecar")
	pubsub.DefaultRegistry.Logger, workflows.DefaultRegistry.Logger = output, output
	pubsub.DefaultRegistry.RegisterComponent(redis.NewRedisStreams, "redis")
	components := registry.NewOptions().WithWorkflows(workflows.DefaultRegistry).WithWorkflowBackends(wfbackend.DefaultRegistry)

	identity := must(security.New(ctx, security.Options{
		AppID: appID, Mode: modes.StandaloneMode, ControlPlaneTrustDomain: "localhost", Healthz: health,
	}))
	go identity.Run(ctx)

	sidecar := must(runtime.FromConfig(ctx, &runtime.Config{
		AppID:                         appID,
		Mode:                          string(modes.StandaloneMode),
		ResourcesPath:                 []string{os.Args[1]},
		DaprHTTPPort:                  os.Args[2],
		ApplicationPort:               os.Args[4],
		AppProtocol:                   "http",
		AppChannelAddress:             loopback,
		DaprAPIListenAddresses:        loopback,
		DaprInternalGRPCListenAddress: loopback,
		DaprAPIGRPCPort:               os.Args[3],
		ProfilePort:                   "0",
		AllowedOrigins:                "*",
		AppMaxConcurrency:             -1,
		MaxRequestSize:                runtime.DefaultMaxRequestBodySize,
		ReadBufferSize:                runtime.DefaultReadBufferSize,
		Metrics:                       metrics.Options{Log: output, Port: "0", Healthz: health},
		Registry:                      components,
		Security:                      must(identity.Handler(ctx)),
		Healthz:                       health,
	}))
	log.Fatal(sidecar.Run(ctx))
}
