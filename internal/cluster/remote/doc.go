// Package remote offers a [door.Engine] over a net.Conn, with any number of attachments on one.
//
// # Ends
//
// When the conn ends, each attachment of the [Client] gets the events that have arrived, and then KindEnd with
// [door.Unavailable]. The [Server] detaches each as a lost connection, so wills are published.
//
// For a graceful hand-over, drain the engine, which ends its attachments, and call [Server.Shutdown] while the
// engine still runs, since a last event waits for a commit. Shutdown closes the conn when every attachment's last
// event has been written.
//
// # Flow
//
// Each attachment has a window each way, so a client that does not read, or a publisher that the engine has paused,
// holds up no other. Beyond its window Submit gives back the requests from the next publish on. It always takes
// those before that, as the engine does. An OpDetach with a cause does not wait for a pause: publishes before it
// that the engine will not take at once are dropped, unanswered. An idle attachment has no goroutine and no buffer.
//
// A message that is Shared crosses once for all the attachments that get it at about the same time.
//
// # What does not cross
//
// Hello.Account stays with the client, which counts an admitted connection on it (Admit), unless it is a guest.
// Whether the client's node has room for a connection is for the caller to check. An error keeps its text and its
// [door.Cause]. One that the client sent, as Parting.Cause or Subscription.Refusal, comes back as the same value.
package remote
