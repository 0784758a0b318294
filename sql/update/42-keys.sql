ALTER TABLE journal_private.answers ADD seqs bigint[];
-- It is made again for the answers that name several histories.
DROP INDEX journal_private.answers_histories;
