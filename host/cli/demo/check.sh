#!/bin/sh
# Each line of cases.txt is a function, its input and what it must print.
# shellcheck source=/dev/null
. ./words.sh
[ -f cases.txt ] || exit 0
while IFS='|' read -r name input expected; do
  actual=$("$name" "$input")
  if [ "$actual" != "$expected" ]; then
    echo "$name '$input': expected $expected, got $actual"
    exit 1
  fi
done <cases.txt
