ALTER TABLE journal_private.answers ADD seqs bigint[],
DROP CONSTRAINT answers_pkey, ADD PRIMARY KEY (key, expires_at);
-- It is made again for the answers that name several histories.
DROP INDEX journal_private.answers_histories;
