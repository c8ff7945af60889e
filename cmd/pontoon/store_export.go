package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"pontoon/internal/backup"
	"pontoon/internal/journal"
	"pontoon/internal/journal/embedded"
)

// exporter is one run of `store export`.
type exporter struct {
	api
	progress *progress
	summary  backup.Summary
}

func exportCommand() *cobra.Command {
	var x exporter
	command := &cobra.Command{
		Use:   "export BACKUP",
		Short: "Write a backup of a running or a stopped gateway",
		Long: "Write a backup: one portable file with all that the store holds at one moment. A BACKUP of - is standard output.\n" +
			"A stopped gateway's is read from its data directory, and a running one's from its admin port.",
		Example: "  pontoon store export monday.backup\n  pontoon store export --admin http://127.0.0.1:8161 - | gzip > monday.backup.gz",
		Args:    arguments(1),
		RunE:    func(command *cobra.Command, args []string) error { return x.run(command, args[0]) },
	}
	x.addAccessFlags(command)
	addDataFlag(command, x.source)
	return command
}

func (x *exporter) run(command *cobra.Command, name string) (err error) {
	ctx, stopSignals := untilStopped()
	defer stopSignals()
	context.AfterFunc(ctx, stopSignals)
	var stop func()
	x.progress, stop = showProgress(command.ErrOrStderr(), stageOpening)
	defer stop()
	write := func(out io.Writer) error { return x.export(ctx, cancellable{ctx, out}) }
	result := command.OutOrStdout()
	switch {
	case name != "-":
		err = replaceBackup(name, write)
	case isatty.IsTerminal(os.Stdout.Fd()):
		err = errors.New("a backup is not text; name a file, or send standard output to one")
	default:
		err, result = write(result), command.ErrOrStderr()
	}
	if stop(); err != nil && ctx.Err() != nil {
		return errors.New("the export was interrupted")
	} else if err == nil {
		_, err = fmt.Fprintf(result, "%s: exported %v\n", name, x.summary)
	}
	return err
}

// export finds the store where the flags point, or else wherever the configuration's gateway has it.
func (x *exporter) export(ctx context.Context, out io.Writer) error {
	path := x.source.DataDir
	if x.url != "" && path == "" {
		return x.fromGateway(ctx, out, "")
	}
	config, err := loadForTool(x.source)
	if err != nil {
		return err
	} else if path == "" && !embedded.Exists(config.Store.Dir) {
		if err := x.fromGateway(ctx, out, ""); err != nil {
			return fmt.Errorf("%s holds no store, so the admin port was asked: %w", config.Store.Dir, err)
		}
		return nil
	}
	err = withStore(config.Store.Dir, func(dir *embedded.Dir) error { return x.fromDir(dir, out) })
	if errors.Is(err, embedded.ErrInUse) {
		return x.fromGateway(ctx, out, config.Store.Dir)
	}
	return err
}

func (x *exporter) fromDir(dir *embedded.Dir, out io.Writer) error {
	store, err := dir.Open(zerolog.Nop())
	if err != nil {
		return dir.Explain(err)
	}
	defer store.Close()
	x.summary, err = backup.Export(out, store.Log.Snapshot(), backup.Origin{TakenAtMs: time.Now().UnixMilli()}, x.progress.set)
	if errors.Is(err, journal.ErrDamaged) {
		return dir.Explain(err)
	}
	return err
}

// fromGateway makes sure that the gateway is the one that uses a directory, unless path is empty.
func (x *exporter) fromGateway(ctx context.Context, out io.Writer, path string) error {
	gateway, err := x.connect()
	if err != nil {
		return err
	}
	body, err := gateway.Download(ctx, "store", "export")
	if err != nil {
		return printableError(err)
	}
	defer func() { _ = body.Close() }() // it was only read
	file, err := backup.Open(body)
	if err == nil && path != "" && !embedded.Holds(path, file.Extent().Incarnation) {
		return fmt.Errorf("%s is in use, but not by the gateway that answered; give its admin port with --admin or --config", path)
	} else if err == nil {
		x.summary, err = backup.Export(out, file, file.Origin, x.progress.set)
	}
	if errors.Is(err, backup.ErrBadFile) {
		return fmt.Errorf("what the gateway sent is %w; see its log", err)
	}
	return err
}

// cancellable is a writer that fails once its context has ended.
type cancellable struct {
	ctx context.Context
	out io.Writer
}

func (c cancellable) Write(data []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.out.Write(data)
}
