package selector

import (
	"fmt"
	"testing"
)

func TestLogicFollowsTheJMSTruthTables(t *testing.T) {
	operands := []string{"1 = 1", "1 = 2", "absent = 1"}
	tables := map[string][3][3]truth{
		"AND": {{yes, no, unknown}, {no, no, no}, {unknown, no, unknown}},
		"OR":  {{yes, yes, yes}, {yes, no, unknown}, {yes, unknown, unknown}},
	}
	for i, left := range operands {
		verdicts{[]truth{no, yes, unknown}[i]: {"NOT " + left}}.check(t, newSubject(""))
		for j, right := range operands {
			for op, table := range tables {
				verdicts{table[i][j]: {fmt.Sprint(left, " ", op, " ", right)}}.check(t, newSubject(""))
			}
		}
	}
}

func TestLiteralsAreJavas(t *testing.T) {
	verdicts{yes: {
		"s = 'it''s'", "empty = ''", "TRUE", "true <> False",
		"0x1F = 31", "0X1fL = 31", "017 = 15", "0_17 = 15", "0b101 = 5", "57L = 57", "1_000 = 1000", "+62 = 62", "0 = 00",
		"0xE+1 = 15", "0x1d = 29", "0xFFFFFFFFFFFFFFFF = -1", "-0x10 = -16",
		"-9223372036854775808 < -9223372036854775807", "9223372036854775807 > 9223372036854775806",
		"7E3 = 7000", "-57.9E2 = -5790", "7. = 7", ".5 = 0.5", "5e-1 = .5", "1.e+1 = 10", "09.5 = 9.5", "0x1.8p1 = 3",
		"7f / 2 = 3.5", "7D / 2 = 3.5", "f = 1.1f",
	}}.check(t, newSubject("", "s", "it's", "empty", "", "f", "1.1"))
}

func TestIdentifiersAreJavasAndKeywordsHaveNoCase(t *testing.T) {
	verdicts{
		yes: {
			"größe = 1", "温度 = 2", "$a_1 = 3", "a.b.0 = 4", `"x-y" = 5`, `"and" = 6`, `"q""q" = 7`, "iſ = 8", "body = 9", "android = 10",
			"größe bEtWeEn 0 and 2 oR nOt true", "\tgröße\r\n=\f1 ",
		},
		unknown: {"GRÖßE = 1"},
	}.check(t, newSubject("", "größe", "1", "温度", "2", "$a_1", "3", "a.b.0", "4", "x-y", "5", "and", "6", `q"q`, "7",
		"iſ", "8", "body", "9", "android", "10"))
}

func TestOperatorsBindInTheJMSOrder(t *testing.T) {
	verdicts{yes: {
		"2 + 3 * 4 = 14", "(2 + 3) * 4 = 20", "10 - 3 - 2 = 5", "24 / 4 / 2 = 3", "2 * 3 / 4 = 1", "- -2 = 2", "2--2 = 4", "-(2) + 3 = 1",
		"TRUE OR TRUE AND FALSE", "NOT TRUE OR TRUE", "NOT (NOT FALSE AND FALSE)", "NOT 1 = 2", "2 BETWEEN 1 AND 3 AND TRUE", "(1 < 2) = TRUE",
	}}.check(t, newSubject(""))
}

func TestArithmeticPromotesAsJavaDoes(t *testing.T) {
	verdicts{
		yes: {
			"7 / 2 = 3", "-7 / 2 = -3", "7 / 2.0 = 3.5", "n / 2 = 3", "f * 2 = 5", "n + f = 9.5", "n-f = 4.5", "-n = -7", "+n = 7",
			"big <> 9007199254740992", "big = 9007199254740992.0", "big + 1 = 9007199254740994",
			"9223372036854775807 + 1 < 0", "-9223372036854775808 / -1 < 0", "1.0 / 0 > 1e308", "0.0 / 0 <> 0.0 / 0",
		},
		no:      {"0.0 / 0 = 0.0 / 0", "0.0 / 0 < 1", "0.0 / 0 >= 1"},
		unknown: {"1 / 0 = 0", "n / (n - 7) > 0", "absent + 1 = 1", "-absent = 0", "word * 0 = 0", "+word = word"},
	}.check(t, newSubject("", "n", "7", "f", "2.5", "big", "9007199254740993", "word", "x"))
}

func TestHeadersTakeTheTypeOfTheOtherSide(t *testing.T) {
	verdicts{
		yes: {
			"id = 7", "7.0 = id", "id = '007'", "id <> '7'", "id <> seven", "id <= seven", "id + 0 = seven", "seven < ten",
			"on", "on = TRUE", "off = FALSE", "on <> FALSE", "on = 'True'", "seven BETWEEN id AND ten",
		},
		no:      {"id = seven", "off", "on = 'true'", "1 = '1'", "1 <> '1'", "TRUE = 1", "TRUE <> 'true'", "seven + 0 = '7'"},
		unknown: {"word = 1", "word <> 1", "word < seven", "word <= word", "word", "seven", "seven = TRUE", "on = 1", "absent = absent"},
	}.check(t, newSubject("", "id", "007", "seven", "7", "ten", "10", "on", "True", "off", "false", "word", "x"))
}

func TestOnlyDecimalTextIsANumber(t *testing.T) {
	for _, text := range []string{"10", "+10", "010", "10.", "10.0", "1e1", "1E+1", "100e-1", ".1e2", "0000000000000000000000010"} {
		verdicts{yes: {"n = 10"}}.check(t, newSubject("", "n", text))
	}
	for _, text := range []string{"", "-", ".", "e1", "1e", "1e+", "NaN", "Inf", "-Infinity", "0x10", "0x1p4", "1_0", " 10", "10L", "1.0.0", "--1", "١"} {
		verdicts{unknown: {"n = 10", "n <> 10"}}.check(t, newSubject("", "n", text))
	}
}

func TestBetweenInLikeAndIsNull(t *testing.T) {
	verdicts{
		yes: {
			"JMSType = 'car' AND color = 'blue' AND weight > 2500",
			"age BETWEEN 15 AND 19", "age BETWEEN 19 AND 19", "age NOT BETWEEN 20 AND 30", "age NOT BETWEEN absent AND 18",
			"country IN ('UK', 'US', 'France')", "country NOT IN ('Peru')", "age IN (-1, +2, 19.0)", "age IN ('x', 19)", "age + 1 IN (20)",
			"phone LIKE '12%3'", "phone NOT LIKE '12%4'", "word LIKE 'l_se'", `under LIKE '\_%' ESCAPE '\'`,
			"absent IS NULL", "age IS NOT NULL", "empty IS NOT NULL", "age / 0 IS NULL",
		},
		no: {
			"age BETWEEN 19 AND 15", "age BETWEEN absent AND 18", "country IN ('uk')", "age IN ('019')", "age IN (1, 2)",
			"word LIKE 'l_s'", `word LIKE '\_%' ESCAPE '\'`, "age IS NULL",
		},
		unknown: {
			"absent BETWEEN 1 AND 2", "absent NOT BETWEEN 1 AND 2", "age BETWEEN absent AND 20", "word NOT BETWEEN 1 AND 2",
			"absent IN ('a')", "absent NOT IN ('a')", "word NOT IN (1)", "absent LIKE '%'", "absent NOT LIKE '%'",
		},
	}.check(t, newSubject("", "type", "car", "color", "blue", "weight", "3000", "age", "19", "country", "UK",
		"phone", "12993", "word", "lose", "under", "_foo", "empty", ""))
}
