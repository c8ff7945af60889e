package e2e

import (
	"cmp"
	"context"
	"flag"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"pontoon/internal/natstest"
)

var (
	clusterMode    = flag.Bool("cluster", false, "make each test's gateway a cluster of three nodes on three NATS servers")
	clusterMembers = flag.Int("cluster.members", 3, "how many members the clusters of -cluster have")
	clusterLease   = flag.Duration("cluster.lease", 3*time.Second, "the lease of a cluster whose test names none")
)

// loneOnly has the tests that mean nothing in a cluster, by the reason.
var loneOnly = map[string][]string{
	"it works on the data directory, which a node does not have": {
		"TestABackupGoesThroughPipes", "TestABackupOfVersion1ImportsWhole", "TestAnImportThatIsKilledLeavesNoEmptyStore",
		"TestAStoreOfFormat1OpensWhole", "TestAStoreOfFormat2OpensWhole", "TestAStoreOfFormat3OpensWhole",
		"TestAStoreWithRecordsOfBothFormatsOpensWhole", "TestCopyOfAStoppedStoreIsABackup",
		"TestDamageAtEitherEndOfAStoppedStoreIsReported", "TestDamageStopsStartUpUntilItIsSalvaged",
		"TestDefaultStoreSizeRefusesBeforeTheDiskIsFull", "TestExportAndImportHarmNothing",
		"TestExportOfABusyGatewayHoldsAllThatWasAcknowledgedBefore", "TestFullDiskLosesNothingAndRecoversByItself",
		"TestRecoveringGatewayIsAliveAndCanBeStopped", "TestSalvageKeepsControlsAndNamesWhatUnitsAndLinksHaveLost",
		"TestStartUpFailureIsOneClearLine", "TestTornLastWriteIsDropped",
	},
	"it traces the gateway's fsyncs, which in a cluster the NATS servers make": {"TestEveryPromiseFollowsAFinishedFsync"},
	"a cluster cannot have store.enabled: false": {
		"TestMQTTWithoutAStoreOffersOnlyQoS0", "TestRequestAndReplyNeedNoStore", "TestSTOMPWithoutAStoreServesOnlyDirectTraffic",
	},
}

// skipIfLoneOnly is the only way in which -cluster leaves a test out.
func skipIfLoneOnly(t *testing.T) {
	t.Helper()
	for reason, names := range loneOnly {
		for _, name := range names {
			if *clusterMode && strings.HasPrefix(t.Name()+"/", name+"/") {
				t.Skip("only for a lone gateway: " + reason)
			}
		}
	}
}

// sharedNATS is started by the first test that needs it.
var sharedNATS struct {
	once    sync.Once
	servers *natstest.Cluster
	err     error
}

// clusterShareNATS returns the shared servers, and deletes a cluster's streams when the test ends.
func clusterShareNATS(t testing.TB, name string) *natstest.Cluster {
	t.Helper()
	sharedNATS.once.Do(func() { sharedNATS.servers, sharedNATS.err = natstest.Launch(natstest.Options{Servers: 3}) })
	if sharedNATS.err != nil {
		t.Fatal(sharedNATS.err)
	}
	t.Cleanup(func() {
		if err := clusterDeleteStreams(sharedNATS.servers, name); err != nil {
			t.Logf("cannot delete the streams of %s: %v", name, err)
		}
	})
	return sharedNATS.servers
}

func clusterDeleteStreams(servers *natstest.Cluster, name string) error {
	conn, err := servers.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	streams := js.StreamNames(ctx)
	for stream := range streams.Name() {
		if err == nil && strings.Contains(strings.ToLower(stream), name) {
			err = js.DeleteStream(ctx, stream)
		}
	}
	return cmp.Or(err, streams.Err())
}

func clusterStopNATS() {
	if sharedNATS.servers != nil {
		sharedNATS.servers.Close()
	}
}
