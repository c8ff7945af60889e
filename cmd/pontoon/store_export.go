package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"pontoon/configs"
	"pontoon/internal/backup"
	"pontoon/internal/backup/members"
	"pontoon/internal/journal"
	"pontoon/internal/journal/embedded"
)

// exporter is one run of `store export`.
type exporter struct {
	api
	progress *progress
	summary  backup.Summary
	// The rest is for a store on NATS. folders has the backup's own, if it is a file.
	salvage  bool
	folders  []string
	findings []members.Finding
}

func exportCommand() *cobra.Command {
	var x exporter
	command := &cobra.Command{
		Use:   "export BACKUP",
		Short: "Write a backup of a running or a stopped gateway",
		Long: "Write a backup: one portable file with all that the store holds at one moment. A BACKUP of - is standard output.\n" +
			"A stopped gateway's is read from its data directory, and a running one's from its admin port.\n" +
			"With store.nats it is read from those servers, whether or not the cluster runs. Give the gateways' own configuration.",
		Example:           "  pontoon store export monday.backup\n  pontoon store export --admin http://127.0.0.1:8161 - | gzip > monday.backup.gz",
		Args:              arguments(1),
		ValidArgsFunction: inTurn(completeFile),
		RunE:              func(command *cobra.Command, args []string) error { return x.run(command, args[0]) },
	}
	x.addAccessFlags(command)
	addDataFlag(command, x.source)
	command.Flags().BoolVar(&x.salvage, "salvage", false, "export what is left of a damaged store on NATS, and report what is not")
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
		if info, err := os.Stat(name); err != nil || info.Mode().IsRegular() {
			x.folders = []string{filepath.Dir(name)}
		}
		err = replaceBackup(name, write)
	case isatty.IsTerminal(os.Stdout.Fd()):
		err = errors.New("a backup is not text; name a file, or send standard output to one")
	default:
		err, result = write(result), command.ErrOrStderr()
	}
	if stop(); err != nil && ctx.Err() != nil {
		return errors.New("the export was interrupted")
	} else if err != nil {
		return err
	} else if err := printDamage(result, x.findings); err != nil {
		return err
	}
	_, err = fmt.Fprintf(result, "%s: exported %v\n", name, x.summary)
	return err
}

// export finds the store where the flags point, or else wherever the configuration's gateway has it.
func (x *exporter) export(ctx context.Context, out io.Writer) error {
	path := x.source.DataDir
	config, err := loadStore(new(*x.source))
	if err == nil && config.UsesNATS() {
		return x.fromNATS(ctx, out, config)
	} else if err == nil && x.salvage {
		return errors.New("--salvage is for a store on NATS; run `pontoon store verify --salvage` on a data directory")
	} else if x.url != "" && path == "" {
		return x.fromGateway(ctx, out, "")
	} else if err != nil {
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

func (x *exporter) fromNATS(ctx context.Context, out io.Writer, config *configs.Config) (err error) {
	x.summary, x.findings, err = clusterWork(config, x.progress, x.folders...).Export(ctx, out, x.salvage)
	if errors.Is(err, journal.ErrDamaged) {
		return fmt.Errorf("%w; `pontoon store verify` says what is lost, and --salvage exports the rest", err)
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
