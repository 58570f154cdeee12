! Coarrays and MPI in one program.
program with_mpi
  use mpi
  implicit none
  integer :: before[*], rank, ranks, total, error, next
  next = modulo(this_image(), num_images()) + 1
  before[next] = this_image()
#if STARTS_MPI
  call mpi_init(error)
#endif
  call mpi_comm_rank(mpi_comm_world, rank, error)
  call mpi_comm_size(mpi_comm_world, ranks, error)
  if (rank + 1 /= this_image() .or. ranks /= num_images()) error stop 'images do not follow ranks'
  sync all
  ! The others are inside MPI meanwhile.
  if (rank == 0 .and. before[ranks] /= ranks - 1) error stop 'wrong value'
  call mpi_allreduce(before, total, 1, mpi_integer, mpi_sum, mpi_comm_world, error)
#if STARTS_MPI
  call mpi_finalize(error)
#endif
  call co_sum(before)
  if (total /= before .or. total /= ranks * (ranks + 1) / 2) error stop 'wrong sum'
end program
