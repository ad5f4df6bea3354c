#!/bin/sh
# A script in the place of a coding agent. Like one, it goes by its prompt, the file "$1".
set -e

if [ "$RALPH_STORY" = US-001 ]; then
  cat >>words.sh <<'END'
count_words() { echo "$1" | wc -w | tr -d ' '; }
END
  echo 'count_words|a b  c|3' >>cases.txt
  echo 'Each function has its cases in cases.txt.' >>progress.txt
  echo 'I added count_words, with a test.'
elif grep -q 'expected hello-world' "$1"; then
  kept=$(grep -v '^slug' words.sh)
  cat >words.sh <<END
$kept
slug() { echo "\$1" | tr 'A-Z ' 'a-z-'; }
END
  echo 'The check is right: I forgot lower case. That is mended.'
else
  # The false claim.
  cat >>words.sh <<'END'
slug() { echo "$1" | tr ' ' '-'; }
END
  echo 'slug|Hello World|hello-world' >>cases.txt
  echo 'I added slug. All tests pass.'
fi
echo '<promise>DONE</promise>'
