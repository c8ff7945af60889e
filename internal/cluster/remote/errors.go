package remote

import (
	"errors"

	"pontoon/internal/door"
	"pontoon/internal/fields"
)

// errorToken names an error that the client has kept. Zero is none.
type errorToken uint64

const partingToken errorToken = 1

// appendError carries an error that is not nil.
func appendError(to []byte, err error, token errorToken) []byte {
	return fields.AppendText(fields.AppendUint(fields.AppendUint(to, token), door.CauseOf(err)), err.Error())
}

func (d *decoder) error() (errorToken, error) {
	token, cause, text := errorToken(d.Uint()), door.Cause(d.Uint()), d.Text()
	if cause == 0 {
		return token, errors.New(text)
	}
	return token, &door.Refusal{Cause: cause, Reason: text}
}

// standIn is what the engine gets for an error that the client has kept.
type standIn struct {
	error
	attachment uint64
	token      errorToken
}

func (s *standIn) Unwrap() error { return s.error }

// clientError reads an error of the client's, for the engine.
func (d *decoder) clientError(attachment uint64) error {
	token, err := d.error()
	if token == 0 {
		return err
	}
	return &standIn{err, attachment, token}
}

// appendEngineError carries an error of the engine's, which may be one that the attachment gave it.
func appendEngineError(to []byte, err error, attachment uint64) []byte {
	if s, ok := errors.AsType[*standIn](err); ok && s.attachment == attachment && s.Error() == err.Error() {
		return appendError(to, err, s.token)
	}
	return appendError(to, err, 0)
}

// keptErrors are those that an attachment has sent, for as long as they can come back.
type keptErrors struct {
	parting error
	// refusals have consecutive tokens. Each goes with the next reply to a change of subscriptions.
	refusals        []keptRefusal
	forgotten       errorToken
	asked, answered uint64
}

type keptRefusal struct {
	err   error
	reply uint64
}

// changesSubscriptions reports whether the replies to an op are those that keptErrors counts.
func changesSubscriptions(op door.Op) bool { return op >= door.OpSubscribe && op <= door.OpCancel }

func (k *keptErrors) keepRefusal(err error) errorToken {
	k.refusals = append(k.refusals, keptRefusal{err, k.asked + 1})
	return partingToken + k.forgotten + errorToken(len(k.refusals))
}

func (k *keptErrors) noteReply() {
	for k.answered++; len(k.refusals) > 0 && k.refusals[0].reply <= k.answered; k.forgotten++ {
		k.refusals = k.refusals[1:]
	}
	if len(k.refusals) == 0 {
		k.refusals = nil
	}
}

// find returns nil for a token that it does not have.
func (k *keptErrors) find(token errorToken) error {
	if token == partingToken {
		return k.parting
	} else if i := token - partingToken - k.forgotten - 1; i < errorToken(len(k.refusals)) {
		return k.refusals[i].err
	}
	return nil
}
