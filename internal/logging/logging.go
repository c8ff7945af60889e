// Package logging makes the gateway's logger from its configuration.
package logging

import (
	"io"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"

	"pontoon/configs"
)

// New returns a logger that writes to out: readable on a terminal and JSON elsewhere, unless the
// configuration says which. It calls SetLevel.
func New(settings configs.Log, out *os.File) (zerolog.Logger, error) {
	if err := SetLevel(settings.Level); err != nil {
		return zerolog.Nop(), err
	}
	var writer io.Writer = inertWriter{out}
	if terminal := isatty.IsTerminal(out.Fd()); settings.Format == "text" || settings.Format == "auto" && terminal {
		writer = zerolog.ConsoleWriter{Out: writer, NoColor: !terminal, TimeFormat: time.TimeOnly}
	}
	return zerolog.New(writer).With().Timestamp().Logger(), nil
}

// SetLevel sets the level of the whole process, since every part holds a copy of the logger.
func SetLevel(name string) error {
	level, err := zerolog.ParseLevel(name)
	if err == nil {
		zerolog.SetGlobalLevel(level)
	}
	return err
}

// Audit starts a line of the audit trail. Under log.level: warn it is raised to that level, so as to be written.
func Audit(log zerolog.Logger, level zerolog.Level) *zerolog.Event {
	least := min(max(zerolog.GlobalLevel(), log.GetLevel()), zerolog.WarnLevel)
	return log.WithLevel(max(level, least)).Bool("audit", true)
}

// Sampled returns a log for lines that a client can cause at will: ten in ten seconds get through.
func Sampled(log zerolog.Logger) zerolog.Logger {
	return log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second})
}
