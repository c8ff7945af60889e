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
// configuration says which.
func New(settings configs.Log, out *os.File) (zerolog.Logger, error) {
	level, err := zerolog.ParseLevel(settings.Level)
	if err != nil {
		return zerolog.Nop(), err
	}
	var writer io.Writer = out
	if terminal := isatty.IsTerminal(out.Fd()); settings.Format == "text" || settings.Format == "auto" && terminal {
		writer = zerolog.ConsoleWriter{Out: out, NoColor: !terminal, TimeFormat: time.TimeOnly}
	}
	return zerolog.New(writer).Level(level).With().Timestamp().Logger(), nil
}

// Sampled returns a log for lines that a client can cause at will: ten in ten seconds get through.
func Sampled(log zerolog.Logger) zerolog.Logger {
	return log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second})
}
