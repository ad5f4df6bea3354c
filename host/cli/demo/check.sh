#!/bin/sh
# Each line of tests/cases.txt is a function, its input and what it must print.
# shellcheck source=/dev/null
. ./words.sh
passed=0
while IFS='|' read -r name input expected; do
  actual=$("$name" "$input")
  if [ "$actual" != "$expected" ]; then
    echo "not ok $((passed + 1)) - $name"
    echo "$name '$input': expected $expected, got $actual"
    exit 1
  fi
  passed=$((passed + 1))
done <tests/cases.txt
echo "$passed tests passed"
