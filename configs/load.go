package configs

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"

	"pontoon/configs/internal/schema"
)

const environmentPrefix = "PONTOON_"

var rootSchema = schema.Describe(reflect.TypeFor[Config](), schemaOptions)

// The errors of checks and forms read on from the value: `"x" has no port`.
var schemaOptions = schema.Options{
	Inherited: reflect.TypeFor[Attributes](),
	Checks: map[string]func(string) error{
		"address":         checkAddress,
		"cluster name":    checkClusterName,
		"identifier":      checkIdentifier,
		"link name":       checkLinkName,
		"queue":           checkQueueName,
		"queue pattern":   checkQueuePattern,
		"collected":       checkCollected,
		"subscribed":      checkSubscribed,
		"pattern":         checkIdentifier,
		"address pattern": checkAddressPattern,
		"policy topic":    checkPolicyTopic,
		"policy queue":    checkPolicyQueue,
		"policy group":    checkPolicyGroup,
		"sort key":        checkSortKey,
		"quota name":      checkQuotaName,
		"text":            checkText,
		"token":           checkToken,
		"topic":           checkTopic,
	},
	Forms: map[string]func(string) (string, error){
		"destination":        parseDestination,
		"destination filter": parseDestinationFilter,
		"error destination":  parseErrorDestination,
		"quota":              parseQuota,
		"reason":             schema.OneOf(reasonNames()),
	},
	Tables: map[reflect.Type]*schema.Table{reflect.TypeFor[*Extraction](): &extractionTable},
	WrittenAs: map[reflect.Type]reflect.Type{
		reflect.TypeFor[Pauses]():   reflect.TypeFor[[]string](),
		reflect.TypeFor[*Sorting](): reflect.TypeFor[[]writtenSortKey](),
	},
	Variables: []string{"UserID", "GroupID", "ClientID", "CommonName"},
}

// Source says where a configuration comes from. The file overrides the defaults, the environment
// overrides the file, and DataDir and AllowAnonymous override the environment.
type Source struct {
	// File is the path of a YAML file, or empty for none.
	File string
	// Environ is the environment in the form of os.Environ. Nil is an empty one.
	Environ []string
	// Bind is the host of every address that is not written. Empty is 127.0.0.1.
	Bind string
	// DataDir sets store.dir, unless it is empty.
	DataDir string
	// AllowAnonymous sets auth.anonymous to true.
	AllowAnonymous bool
}

// Load reads and checks a configuration. Its error lists every problem, one to a line, as
// "file:line: key: problem". For a variable or a flag, its name stands in place of file:line.
func Load(source Source) (*Config, error) {
	report := schema.NewReport()
	config, err := source.decode(report)
	if err != nil {
		return nil, err
	}
	host, err := bindHost(source.Bind)
	if err != nil {
		report.Add(bindFlag, "", fmt.Errorf("%s %w", schema.Quote(source.Bind), err))
	}
	config.completeListeners(host, report)
	config.completeNATS(report)
	config.completeCluster(report)
	config.checkListeners(report)
	config.checkTLS(report)
	config.checkAuth(report)
	config.checkBlanks(report)
	config.checkLogins(report)
	config.checkTokens(report)
	config.readControls(report)
	config.readAliases(report)
	config.resolveAliases(report)
	config.checkQuotas(report)
	config.checkUnitsOfWork(report)
	config.checkTemplates(report)
	config.checkTopics(report)
	config.checkQueues(report)
	config.checkSubscriptions(report)
	config.checkDeadLetterRules(report)
	config.checkPolicies(report)
	config.checkLinks(report)
	config.checkNeeds(report)
	if err := report.Err(); err != nil {
		return nil, err
	}
	config.written = report
	config.rules, config.queueRules = config.compileRules(), config.compileQueueRules()
	return config, nil
}

func (s Source) decode(report *schema.Report) (*Config, error) {
	loader, err := schema.NewLoader(rootSchema, s.Environ, report)
	if err == nil && s.File != "" {
		err = loader.LoadFile(s.File)
	}
	if err == nil {
		err = loader.LoadEnvironment(environmentPrefix)
	}
	if err == nil && s.DataDir != "" {
		err = loader.Override("--data", "store.dir", s.DataDir)
	}
	if err == nil && s.AllowAnonymous {
		err = loader.Override("--allow-anonymous", "auth.anonymous", "true")
	}
	if err != nil {
		return nil, err
	}
	config := new(Config)
	return config, loader.Decode(config)
}

// checkText guards values that reach STOMP headers and logs, where a line end could forge another.
func checkText(text string) error {
	if !utf8.ValidString(text) {
		return errors.New("is not UTF-8")
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("holds a control character")
	}
	return nil
}

func entryKey(list string, index int) string {
	return fmt.Sprintf("%s[%d]", list, index)
}

// blame reports a problem with a key that was written in the file.
func blame(report *schema.Report, key, format string, args ...any) {
	origin, _ := report.Origin(key)
	report.Add(origin, key, fmt.Errorf(format, args...))
}
