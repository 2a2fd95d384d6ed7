package kafka

import (
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/pipeline"
)

// serve answers the requests of one connection.
func serve(conn net.Conn, answer func(kmsg.Response)) {
	defer conn.Close()
	for {
		var size uint32
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		request := make([]byte, size) // it begins with a key, a version and an id
		if _, err := io.ReadFull(conn, request); err != nil {
			return
		}
		response := kmsg.ResponseForKey(int16(binary.BigEndian.Uint16(request)))
		response.SetVersion(int16(binary.BigEndian.Uint16(request[2:])))
		answer(response)
		reply := request[4:8:8]
		if response.IsFlexible() && response.Key() != int16(kmsg.ApiVersions) {
			reply = append(reply, 0) // no tags
		}
		reply = response.AppendTo(reply)
		if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...)); err != nil {
			return
		}
	}
}

// newCluster returns the address of a broker that has no coordinator at first, and then one offset for the group g.
func newCluster(t *testing.T, refusals int32) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	port := int32(listener.Addr().(*net.TCPAddr).Port)
	var asked atomic.Int32
	answer := func(response kmsg.Response) {
		switch r := response.(type) {
		case *kmsg.ApiVersionsResponse:
			for key, version := range map[kmsg.Key]int16{kmsg.ApiVersions: r.Version, kmsg.Metadata: 9, kmsg.FindCoordinator: 4, kmsg.OffsetFetch: 7} {
				r.ApiKeys = append(r.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MaxVersion: version})
			}
		case *kmsg.MetadataResponse:
			r.Brokers = []kmsg.MetadataResponseBroker{{Host: "127.0.0.1", Port: port}}
		case *kmsg.FindCoordinatorResponse:
			r.Coordinators = []kmsg.FindCoordinatorResponseCoordinator{{Key: "g", Host: "127.0.0.1", Port: port}}
			if asked.Add(1) <= refusals {
				r.Coordinators[0].ErrorCode = kerr.CoordinatorNotAvailable.Code
			}
		case *kmsg.OffsetFetchResponse:
			r.Topics = []kmsg.OffsetFetchResponseTopic{{Topic: "in", Partitions: []kmsg.OffsetFetchResponseTopicPartition{{Offset: 7}}}}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn, answer)
		}
	}()
	return listener.Addr().String()
}

func TestWaitsForANewClustersCoordinator(t *testing.T) {
	options, err := abi.CheckOptions(Source.Options, abi.Map{{Key: "bootstrap.servers", Value: newCluster(t, 3)}, {Key: "topic", Value: "in"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	s := &source{group: "g", names: []string{"in"}}
	if s.cluster, err = connect(t.Context(), &pipeline.Setup{Options: options}); err != nil {
		t.Fatal(err)
	}
	defer s.conn.Close()
	if st, err := s.stored(t.Context()); err != nil || st.foreign[partition{topic: "in"}] != 7 {
		t.Errorf("got %v, %v", st, err)
	}
}
