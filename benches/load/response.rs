//! Reading an HTTP response, whole or piece by piece, with a stated length or in chunks.

use anyhow::{Context, Result, anyhow, ensure};
use httparse::Status;
use tokio::{io::AsyncReadExt, net::TcpStream};

pub struct BenchResponse {
    pub status: u16,
    stream: TcpStream,
    buffer: Vec<u8>,
    /// The offset of the buffer's first unread byte.
    start: usize,
    /// The unread bytes of the body, or of its current chunk.
    left: usize,
    more_chunks: bool,
}

impl BenchResponse {
    /// Reads the head, and leaves the body unread.
    pub async fn read_head(mut stream: TcpStream, mut buffer: Vec<u8>) -> Result<Self> {
        buffer.clear();
        loop {
            ensure!(stream.read_buf(&mut buffer).await? > 0, "the server closed the connection");
            let mut headers = [httparse::EMPTY_HEADER; 24];
            let mut head = httparse::Response::new(&mut headers);
            let Status::Complete(start) = head.parse(&buffer)? else { continue };
            let header = |name| head.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            let status = head.code.context("no status")?;
            if matches!(status, 429 | 503) {
                header("retry-after").context("a request was shed without a header")?;
            }
            let left = match header("content-length") {
                Some(length) => Some(std::str::from_utf8(length.value)?.parse()?),
                None => header("transfer-encoding").map(|_| None).context("an answer has no length")?,
            };
            return Ok(Self { status, stream, buffer, start, left: left.unwrap_or(0), more_chunks: left.is_none() });
        }
    }

    async fn read_more(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        ensure!(self.stream.read_buf(&mut self.buffer).await? > 0, "the server closed the connection");
        Ok(())
    }

    async fn start_chunk(&mut self) -> Result<()> {
        loop {
            let unread = &self.buffer[self.start..];
            // A line break ends the chunk before, and another follows the last chunk, which is empty.
            let line = unread.strip_prefix(b"\r\n").unwrap_or(unread);
            match httparse::parse_chunk_size(line).map_err(|_| anyhow!("a chunk has no size"))? {
                Status::Complete((length, size)) if size > 0 || line.len() >= length + 2 => {
                    self.start += unread.len() - line.len() + length;
                    self.left = size.try_into()?;
                    self.more_chunks = size > 0;
                    return Ok(());
                }
                _ => self.read_more().await?,
            }
        }
    }

    /// The body's next bytes, or `None` at its end.
    pub async fn next_piece(&mut self) -> Result<Option<&[u8]>> {
        if self.left == 0 && self.more_chunks {
            self.start_chunk().await?;
        }
        if self.left == 0 {
            return Ok(None);
        }
        if self.start == self.buffer.len() {
            self.read_more().await?;
        }
        let length = self.left.min(self.buffer.len() - self.start);
        self.left -= length;
        self.start += length;
        Ok(Some(&self.buffer[self.start - length..self.start]))
    }

    pub async fn read_body(&mut self) -> Result<Vec<u8>> {
        let mut body = Vec::with_capacity(self.left);
        while let Some(piece) = self.next_piece().await? {
            body.extend_from_slice(piece);
        }
        Ok(body)
    }

    /// Reads the body as far as the piece in which `sought` ends, and keeps none of it.
    pub async fn skip_past(&mut self, sought: &str) -> Result<()> {
        let mut window = Vec::new();
        while memchr::memmem::find(&window, sought.as_bytes()).is_none() {
            window.drain(..window.len().saturating_sub(sought.len()));
            window.extend_from_slice(self.next_piece().await?.with_context(|| format!("{sought:?} never came"))?);
        }
        Ok(())
    }

    /// Keeps the kernel from taking in what nobody reads, so that the server must wait for this reader.
    pub fn shrink_receive_buffer(&self) -> Result<()> {
        Ok(socket2::SockRef::from(&self.stream).set_recv_buffer_size(2 << 10)?)
    }

    /// The connection and its buffer, for another request. Call once the body has been read.
    pub fn into_connection(self) -> (TcpStream, Vec<u8>) {
        (self.stream, self.buffer)
    }
}
