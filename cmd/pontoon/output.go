package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"pontoon/internal/logging"
)

// printable quotes text that could otherwise drive a terminal, or pass for another line.
func printable(text, allowed string) string {
	isHarmful := func(r rune) bool { return logging.DrivesTerminal(r) && !strings.ContainsRune(allowed, r) }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, isHarmful) {
		return strconv.Quote(text)
	}
	return text
}

// printableLines is printable for each line of a text, such as an error that may repeat what a server said.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line, "\t")
	}
	return strings.Join(lines, "\n")
}

func printJSON(out io.Writer, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = out.Write(append(logging.InertJSON(text), '\n'))
	}
	return err
}

// column is a column of a table of T.
type column[T any] struct {
	title string
	value func(T) any
}

// memberTitle heads a column that is left out if it is empty, as it is for a lone gateway.
const memberTitle = "MEMBER"

// memberCell names the member that has an item, or says that several have parts of it.
func memberCell(member *int, parts int) any {
	if member != nil {
		return *member
	} else if parts > 0 {
		return "spread"
	}
	return nil
}

func printTable[T any](out io.Writer, columns []column[T], items []T) error {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c column[T]) bool {
		return c.title == memberTitle && !slices.ContainsFunc(items, func(item T) bool { return c.value(item) != nil })
	})
	buffered := bufio.NewWriter(out) // it keeps the first error for Flush
	table := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	row := make([]string, len(columns))
	for i, c := range columns {
		row[i] = c.title
	}
	_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	for _, item := range items {
		for i, c := range columns {
			row[i] = cell(c.value(item))
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return cmp.Or(table.Flush(), buffered.Flush())
}

// field is a named value of one item.
type field struct {
	name  string
	value any
}

// writeFields writes one field to a line.
func writeFields(text *strings.Builder, fields []field) {
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	for _, f := range fields {
		_, _ = fmt.Fprintf(table, "%s:\t%s\n", printable(f.name, ""), cell(f.value)) // a Builder takes everything
	}
	_ = table.Flush()
}

// cell is never empty, so that a row has a word for each column.
func cell(value any) string {
	var text string
	switch value := value.(type) {
	case nil:
	case bool:
		if text = "no"; value {
			text = "yes"
		}
	case time.Time:
		if !value.IsZero() {
			text = value.Local().Format(time.RFC3339)
		}
	default:
		text = fmt.Sprint(value)
	}
	return cmp.Or(printable(text, ""), "-")
}
