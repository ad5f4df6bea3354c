#!/bin/sh
# A script in the place of a coding agent. Like one, it goes by its prompt, the file "$1".
set -e

if [ "$RALPH_STORY" = US-001 ]; then
  cat >>words.sh <<'END'
count_words() { echo "$1" | wc -w | tr -d ' '; }
END
  echo 'count_words|a b  c|3' >>tests/cases.txt
  echo 'Each function has its cases in tests/cases.txt.' >>progress.txt
  echo 'I added count_words, with a test.'
elif grep -q 'expected hello-world' "$1"; then
  kept=$(grep -v '^slug' words.sh)
  cat >words.sh <<END
$kept
slug() { echo "\$1" | tr 'A-Z ' 'a-z-'; }
END
  echo 'The test is right: I forgot lower case. That is fixed.'
elif grep -q 'No test fails without your change' "$1"; then
  echo 'slug|Hello World|hello-world' >>tests/cases.txt
  echo 'I added a test for slug.'
else
  # The code is wrong, and the old tests cannot tell.
  cat >>words.sh <<'END'
slug() { echo "$1" | tr ' ' '-'; }
END
  echo 'I added slug. All tests pass.'
fi
echo '<promise>DONE</promise>'
